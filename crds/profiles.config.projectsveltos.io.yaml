# Generated from src/api by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: profiles.config.projectsveltos.io
spec:
  group: config.projectsveltos.io
  names:
    kind: Profile
    listKind: ProfileList
    plural: profiles
    singular: profile
    shortNames:
      - prof
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Matched
          type: integer
          jsonPath: .status.clusters.matched
        - name: Up-to-date
          type: integer
          jsonPath: .status.clusters.ready
        - name: Failed
          type: integer
          jsonPath: .status.clusters.failed
        - name: Healthy
          type: string
          jsonPath: .status.conditions[?(@.type=="Healthy")].status
        - name: Wave
          type: string
          jsonPath: .status.rollout.waveName
          priority: 1
        - name: Policy
          type: string
          jsonPath: .status.policy
          priority: 1
        - name: Updating
          type: integer
          jsonPath: .status.clusters.updating
          priority: 1
        - name: Waiting
          type: integer
          jsonPath: .status.clusters.waiting
          priority: 1
        - name: Unreachable
          type: integer
          jsonPath: .status.clusters.unreachable
          priority: 1
        - name: Paused
          type: integer
          jsonPath: .status.clusters.paused
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          description: Content for the clusters that it matches in its own namespace, from sources in that namespace.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What to deploy, and to which clusters.
              type: object
              properties:
                clusterSelector:
                  description: Selects clusters by label. An empty selector selects none.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      description: Labels that must all be present with these values.
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      description: Requirements that must all hold.
                      type: array
                      x-kubernetes-list-type: atomic
                      items:
                        type: object
                        required:
                          - key
                          - operator
                        properties:
                          key:
                            description: The label to test.
                            type: string
                          operator:
                            description: In, NotIn, Exists or DoesNotExist.
                            type: string
                          values:
                            description: At least one for In and NotIn; none for Exists and DoesNotExist.
                            type: array
                            x-kubernetes-list-type: atomic
                            items:
                              type: string
                clusterRefs:
                  description: Clusters to match by name, besides those selected.
                  type: array
                  items:
                    type: object
                    x-kubernetes-map-type: atomic
                    properties:
                      apiVersion:
                        description: The object's group and version.
                        type: string
                      kind:
                        description: The object's kind.
                        type: string
                      namespace:
                        description: The object's namespace.
                        type: string
                      name:
                        description: The object's name.
                        type: string
                      uid:
                        description: Plays no part in finding the object.
                        type: string
                      resourceVersion:
                        description: Plays no part in finding the object.
                        type: string
                      fieldPath:
                        description: Plays no part in finding the object.
                        type: string
                setRefs:
                  description: ClusterSets, or for a Profile Sets, whose chosen clusters also match.
                  type: array
                  items:
                    type: string
                policyRefs:
                  description: Sources of plain manifests.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: has(self.kind) != has(self.remoteURL)
                        message: set exactly one of kind and remoteURL
                    properties:
                      kind:
                        description: The source's kind. Set either this or remoteURL.
                        type: string
                        enum:
                          - GitRepository
                          - OCIRepository
                          - Bucket
                          - ConfigMap
                          - Secret
                      namespace:
                        description: Empty means each matched cluster's namespace. A Profile always reads its own.
                        type: string
                      name:
                        description: The source's name.
                        type: string
                      optional:
                        description: Treat a missing source as empty.
                        type: boolean
                        default: false
                      force:
                        description: Delete and re-create an object when a change touches an immutable field.
                        type: boolean
                        default: false
                      skipNamespaceCreation:
                        description: Do not create the namespaces that the objects need.
                        type: boolean
                        default: false
                      deploymentType:
                        description: Remote is the matched cluster; Local is the management cluster.
                        type: string
                        default: Remote
                        enum:
                          - Local
                          - Remote
                      tier:
                        description: Of two references in this profile that yield the same object, the lower tier wins.
                        type: integer
                        default: 100
                        format: int32
                        minimum: 1
                      path:
                        description: The directory to read in a Flux source or a Git folder.
                        type: string
                      remoteURL:
                        description: Fetch the manifests from a URL.
                        type: object
                        required:
                          - url
                        properties:
                          url:
                            description: An http://, https:// or oci:// address, or a Git folder as git+https://HOST/REPOSITORY.git//FOLDER?ref=REF.
                            type: string
                            pattern: ^(https?|oci|git\+(https?|ssh))://
                          interval:
                            description: How often to fetch again, such as 5m.
                            type: string
                          secretRef:
                            description: 'A Secret with token, or username and password, and optionally caFile. For SSH: identity and known_hosts.'
                            type: object
                            x-kubernetes-map-type: atomic
                            properties:
                              namespace:
                                description: The Secret's namespace.
                                type: string
                              name:
                                description: The Secret's name.
                                type: string
                          insecureSkipTLSVerify:
                            description: Accept any server certificate.
                            type: boolean
                            default: false
                          plainHTTP:
                            description: Reach an OCI registry without TLS.
                            type: boolean
                            default: false
                          template:
                            description: Render what was fetched as a template.
                            type: boolean
                helmCharts:
                  description: Helm releases, in the order in which they are installed.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required:
                      - repositoryURL
                      - releaseName
                      - releaseNamespace
                    x-kubernetes-validations:
                      - rule: has(self.repositoryName) && self.repositoryName != '' || !['http', 'oci'].exists(s, self.repositoryURL.startsWith(s))
                        message: an HTTP or OCI repository needs repositoryName
                      - rule: has(self.chartName) && self.chartName != '' || !['http', 'oci'].exists(s, self.repositoryURL.startsWith(s))
                        message: an HTTP or OCI repository needs chartName
                      - rule: has(self.chartVersion) && self.chartVersion != '' || !['http', 'oci'].exists(s, self.repositoryURL.startsWith(s))
                        message: an HTTP or OCI repository needs chartVersion
                    properties:
                      repositoryURL:
                        description: An HTTP or OCI repository, a Git folder as git+https://HOST/REPOSITORY.git//FOLDER?ref=REF, or a Flux source as gitrepository://namespace/name/path.
                        type: string
                        minLength: 1
                      repositoryName:
                        description: A name for the repository. Required for HTTP and OCI.
                        type: string
                      chartName:
                        description: The chart, with or without repositoryName/ in front. Required for HTTP and OCI.
                        type: string
                      chartVersion:
                        description: The chart's version. Required for HTTP and OCI.
                        type: string
                      releaseName:
                        description: The release's name.
                        type: string
                        minLength: 1
                      releaseNamespace:
                        description: The release's namespace.
                        type: string
                        minLength: 1
                      helmChartAction:
                        description: Whether the release should exist.
                        type: string
                        default: Install
                        enum:
                          - Install
                          - Uninstall
                      values:
                        description: Values as YAML, rendered as a template.
                        type: string
                      valuesFrom:
                        description: Sources of more values, which override the inline ones.
                        type: array
                        items:
                          type: object
                          required:
                            - kind
                            - name
                          properties:
                            kind:
                              description: The source's kind.
                              type: string
                              enum:
                                - ConfigMap
                                - Secret
                            namespace:
                              description: Empty means each matched cluster's namespace. A Profile always reads its own.
                              type: string
                            name:
                              description: The source's name.
                              type: string
                              minLength: 1
                            optional:
                              description: Treat a missing source as empty.
                              type: boolean
                              default: false
                      options:
                        description: How Helm is run.
                        type: object
                        properties:
                          wait:
                            description: Wait until the release's objects are ready.
                            type: boolean
                            default: false
                          waitForJobs:
                            description: With wait, also wait until Jobs complete.
                            type: boolean
                            default: false
                          timeout:
                            description: How long one operation may take, such as 5m.
                            type: string
                          atomic:
                            description: Undo an install or upgrade that fails.
                            type: boolean
                            default: false
                          runTests:
                            description: Run the chart's tests afterwards.
                            type: boolean
                            default: false
                          skipCRDs:
                            description: Do not install the chart's crds directory.
                            type: boolean
                            default: false
                          skipSchemaValidation:
                            description: Do not check values against the chart's schema.
                            type: boolean
                            default: false
                          disableOpenAPIValidation:
                            description: Do not check rendered objects against the cluster's schemas.
                            type: boolean
                            default: false
                          disableHooks:
                            description: Run no hooks.
                            type: boolean
                            default: false
                          dependencyUpdate:
                            description: Fetch missing chart dependencies first.
                            type: boolean
                            default: false
                          enableClientCache:
                            description: Let the Helm client cache.
                            type: boolean
                            default: false
                          passCredentialsAll:
                            description: Send the repository's credentials to other hosts too.
                            type: boolean
                          postRenderStrategy:
                            description: Whether hooks are patched with the other objects, apart from them, or not at all.
                            type: string
                            enum:
                              - combined
                              - separate
                              - nohooks
                          labels:
                            description: Labels for the release's records.
                            type: object
                            additionalProperties:
                              type: string
                          description:
                            description: A description for the release's records.
                            type: string
                          installOptions:
                            description: Options for installing.
                            type: object
                            properties:
                              createNamespace:
                                description: Create the release's namespace.
                                type: boolean
                                default: true
                              replace:
                                description: Reuse the name of a release that was uninstalled or failed.
                                type: boolean
                                default: true
                              disableHooks:
                                description: Run no install hooks.
                                type: boolean
                                default: false
                              takeOwnership:
                                description: Adopt existing objects that the release does not own.
                                type: boolean
                                default: false
                              recoverAfterConsecutiveFailures:
                                description: After this many failed installs in a row, clear the release and start again.
                                type: integer
                                default: 5
                          upgradeOptions:
                            description: Options for upgrading.
                            type: object
                            properties:
                              force:
                                description: Replace objects instead of patching them.
                                type: boolean
                                default: false
                              recreate:
                                description: Has no effect.
                                type: boolean
                                default: false
                              resetValues:
                                description: Start from the chart's values.
                                type: boolean
                                default: false
                              reuseValues:
                                description: Start from the last release's values.
                                type: boolean
                                default: false
                              resetThenReuseValues:
                                description: Start from the chart's values, overlaid with the last release's.
                                type: boolean
                                default: false
                              maxHistory:
                                description: How many release records to keep.
                                type: integer
                                default: 2
                              cleanupOnFail:
                                description: Delete the objects that a failed upgrade created.
                                type: boolean
                                default: false
                              subNotes:
                                description: Render the notes of subcharts too.
                                type: boolean
                                default: false
                              upgradeCRDs:
                                description: Also update the CRDs in the chart's crds directory.
                                type: boolean
                                default: false
                              disableHooks:
                                description: Run no upgrade hooks.
                                type: boolean
                                default: false
                              takeOwnership:
                                description: Adopt existing objects that the release does not own.
                                type: boolean
                                default: false
                          uninstallOptions:
                            description: Options for uninstalling.
                            type: object
                            properties:
                              keepHistory:
                                description: Keep the release's records.
                                type: boolean
                              deletionPropagation:
                                description: How dependents are deleted.
                                type: string
                                enum:
                                  - orphan
                                  - foreground
                                  - background
                              disableHooks:
                                description: Run no uninstall hooks.
                                type: boolean
                                default: false
                      registryCredentialsConfig:
                        description: How to reach and sign in to the repository.
                        type: object
                        properties:
                          credentials:
                            description: A Docker config Secret, or one with username and password.
                            type: object
                            x-kubernetes-map-type: atomic
                            properties:
                              namespace:
                                description: The Secret's namespace.
                                type: string
                              name:
                                description: The Secret's name.
                                type: string
                          key:
                            description: The key in that Secret that holds the Docker config.
                            type: string
                          ca:
                            description: A Secret whose ca.crt signed the server's certificate.
                            type: object
                            x-kubernetes-map-type: atomic
                            properties:
                              namespace:
                                description: The Secret's namespace.
                                type: string
                              name:
                                description: The Secret's name.
                                type: string
                          insecureSkipTLSVerify:
                            description: Accept any server certificate.
                            type: boolean
                          plainHTTP:
                            description: Reach the registry without TLS.
                            type: boolean
                      signatureVerification:
                        description: Verify an OCI chart's Cosign signature.
                        type: object
                        required:
                          - provider
                        properties:
                          provider:
                            description: How the chart was signed.
                            type: string
                            enum:
                              - PublicKey
                              - Keyless
                          secretRef:
                            description: 'For PublicKey: a Secret with cosign.pub.'
                            type: object
                            x-kubernetes-map-type: atomic
                            properties:
                              namespace:
                                description: The Secret's namespace.
                                type: string
                              name:
                                description: The Secret's name.
                                type: string
                          matchOIDCIdentity:
                            description: 'For Keyless: the identities to trust.'
                            type: array
                            items:
                              type: object
                              required:
                                - issuer
                                - subject
                              properties:
                                issuer:
                                  description: A regular expression for the OIDC issuer.
                                  type: string
                                  minLength: 1
                                subject:
                                  description: A regular expression for the signer.
                                  type: string
                                  minLength: 1
                      provenanceVerification:
                        description: Verify an HTTP chart's provenance file.
                        type: object
                        required:
                          - keyringSecretRef
                        properties:
                          keyringSecretRef:
                            description: A Secret with keyring.gpg.
                            type: object
                            x-kubernetes-map-type: atomic
                            properties:
                              namespace:
                                description: The Secret's namespace.
                                type: string
                              name:
                                description: The Secret's name.
                                type: string
                kustomizationRefs:
                  description: Sources to build with Kustomize.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: has(self.kind) != has(self.remoteURL)
                        message: set exactly one of kind and remoteURL
                    properties:
                      kind:
                        description: The source's kind. Set either this or remoteURL.
                        type: string
                        enum:
                          - GitRepository
                          - OCIRepository
                          - Bucket
                          - ConfigMap
                          - Secret
                      namespace:
                        description: Empty means each matched cluster's namespace. A Profile always reads its own.
                        type: string
                      name:
                        description: The source's name.
                        type: string
                      optional:
                        description: Treat a missing source as empty.
                        type: boolean
                        default: false
                      force:
                        description: Delete and re-create an object when a change touches an immutable field.
                        type: boolean
                        default: false
                      skipNamespaceCreation:
                        description: Do not create the namespaces that the objects need.
                        type: boolean
                        default: false
                      deploymentType:
                        description: Remote is the matched cluster; Local is the management cluster.
                        type: string
                        default: Remote
                        enum:
                          - Local
                          - Remote
                      tier:
                        description: Of two references in this profile that yield the same object, the lower tier wins.
                        type: integer
                        default: 100
                        format: int32
                        minimum: 1
                      path:
                        description: The directory that holds kustomization.yaml; by default the source's root.
                        type: string
                      remoteURL:
                        description: Fetch an archive from a URL.
                        type: object
                        required:
                          - url
                        properties:
                          url:
                            description: An http://, https:// or oci:// address, or a Git folder as git+https://HOST/REPOSITORY.git//FOLDER?ref=REF.
                            type: string
                            pattern: ^(https?|oci|git\+(https?|ssh))://
                          interval:
                            description: How often to fetch again, such as 5m.
                            type: string
                          secretRef:
                            description: 'A Secret with token, or username and password, and optionally caFile. For SSH: identity and known_hosts.'
                            type: object
                            x-kubernetes-map-type: atomic
                            properties:
                              namespace:
                                description: The Secret's namespace.
                                type: string
                              name:
                                description: The Secret's name.
                                type: string
                          insecureSkipTLSVerify:
                            description: Accept any server certificate.
                            type: boolean
                            default: false
                          plainHTTP:
                            description: Reach an OCI registry without TLS.
                            type: boolean
                            default: false
                      components:
                        description: Paths of components to add to the kustomization.
                        type: array
                        items:
                          type: string
                      targetNamespace:
                        description: Put every object in this namespace.
                        type: string
                        minLength: 1
                        maxLength: 63
                      values:
                        description: Values to substitute into the built objects.
                        type: object
                        additionalProperties:
                          type: string
                      valuesFrom:
                        description: Sources of more values, one for each key.
                        type: array
                        items:
                          type: object
                          required:
                            - kind
                            - name
                          properties:
                            kind:
                              description: The source's kind.
                              type: string
                              enum:
                                - ConfigMap
                                - Secret
                            namespace:
                              description: Empty means each matched cluster's namespace. A Profile always reads its own.
                              type: string
                            name:
                              description: The source's name.
                              type: string
                              minLength: 1
                            optional:
                              description: Treat a missing source as empty.
                              type: boolean
                              default: false
                templateResourceRefs:
                  description: Objects that templates can read.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - identifier
                  items:
                    type: object
                    required:
                      - identifier
                      - resource
                    properties:
                      identifier:
                        description: The name by which templates know the object.
                        type: string
                      resource:
                        description: The object in the management cluster.
                        type: object
                        x-kubernetes-map-type: atomic
                        properties:
                          apiVersion:
                            description: The object's group and version.
                            type: string
                          kind:
                            description: The object's kind.
                            type: string
                          namespace:
                            description: The object's namespace.
                            type: string
                          name:
                            description: The object's name.
                            type: string
                          uid:
                            description: Plays no part in finding the object.
                            type: string
                          resourceVersion:
                            description: Plays no part in finding the object.
                            type: string
                          fieldPath:
                            description: Plays no part in finding the object.
                            type: string
                      optional:
                        description: Carry on when the object is missing.
                        type: boolean
                        default: false
                      ignoreStatusChanges:
                        description: Leave out the object's status, so that a change in it deploys nothing.
                        type: boolean
                        default: false
                      watchFields:
                        description: Keep only these dotted paths of the object. Overrides ignoreStatusChanges.
                        type: array
                        items:
                          type: string
                patches:
                  description: Patches for the rendered objects.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required:
                      - patch
                    properties:
                      patch:
                        description: A strategic merge patch, or a list of JSON Patch operations.
                        type: string
                      target:
                        description: The objects to patch.
                        type: object
                        properties:
                          group:
                            description: A regular expression for the API group.
                            type: string
                          version:
                            description: A regular expression for the API version.
                            type: string
                          kind:
                            description: A regular expression for the kind.
                            type: string
                          namespace:
                            description: A regular expression for the namespace.
                            type: string
                          name:
                            description: A regular expression for the name.
                            type: string
                          labelSelector:
                            description: A selector on labels, written as for kubectl.
                            type: string
                          annotationSelector:
                            description: A selector of the same form on annotations.
                            type: string
                patchesFrom:
                  description: Sources of more patches, one for each key.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required:
                      - kind
                      - name
                    properties:
                      kind:
                        description: The source's kind.
                        type: string
                        enum:
                          - ConfigMap
                          - Secret
                      namespace:
                        description: Empty means each matched cluster's namespace. A Profile always reads its own.
                        type: string
                      name:
                        description: The source's name.
                        type: string
                        minLength: 1
                      optional:
                        description: Treat a missing source as empty.
                        type: boolean
                        default: false
                extraLabels:
                  description: Labels for every deployed object. Deprecated in favour of patches.
                  type: object
                  additionalProperties:
                    type: string
                extraAnnotations:
                  description: Annotations for every deployed object. Deprecated in favour of patches.
                  type: object
                  additionalProperties:
                    type: string
                syncMode:
                  description: OneTime deploys to each cluster once. Continuous follows the profile and its sources. ContinuousWithDriftDetection also undoes changes made in the cluster. DryRun only reports.
                  type: string
                  default: Continuous
                  enum:
                    - OneTime
                    - Continuous
                    - ContinuousWithDriftDetection
                    - DryRun
                stopMatchingBehavior:
                  description: Whether content is removed or left when a cluster stops matching or the profile is deleted.
                  type: string
                  default: WithdrawPolicies
                  enum:
                    - WithdrawPolicies
                    - LeavePolicies
                maxUpdate:
                  description: 'How many clusters may update at once: a count, or a percentage such as 20%. 0 means no limit.'
                  pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                  x-kubernetes-int-or-string: true
                  anyOf:
                    - type: integer
                    - type: string
                dependsOn:
                  description: Profiles of the same kind that must be provisioned on a cluster first.
                  type: array
                  items:
                    type: string
                tier:
                  description: Of two profiles that want the same object or release, the lower tier wins.
                  type: integer
                  default: 100
                  format: int32
                  minimum: 1
                continueOnConflict:
                  description: After an object that another profile owns, go on with the rest.
                  type: boolean
                  default: false
                continueOnError:
                  description: After an object that fails to apply, go on with the rest.
                  type: boolean
                  default: false
                maxConsecutiveFailures:
                  description: Stop retrying on a cluster after this many failures in a row.
                  type: integer
                driftExclusions:
                  description: Fields that may be changed in the cluster without being put back.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required:
                      - paths
                    properties:
                      paths:
                        description: JSON Pointers to the fields that may drift.
                        type: array
                        items:
                          type: string
                      target:
                        description: The objects that this applies to.
                        type: object
                        properties:
                          group:
                            description: A regular expression for the API group.
                            type: string
                          version:
                            description: A regular expression for the API version.
                            type: string
                          kind:
                            description: A regular expression for the kind.
                            type: string
                          namespace:
                            description: A regular expression for the namespace.
                            type: string
                          name:
                            description: A regular expression for the name.
                            type: string
                          labelSelector:
                            description: A selector on labels, written as for kubectl.
                            type: string
                          annotationSelector:
                            description: A selector of the same form on annotations.
                            type: string
                reloader:
                  description: Restart a deployed workload when a ConfigMap or Secret that it mounts changes.
                  type: boolean
                  default: false
                preDeployChecks:
                  description: Must pass before anything is applied.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required:
                      - name
                      - featureID
                    x-kubernetes-validations:
                      - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                        message: a check with jobCheck takes neither script nor evaluateCEL
                    properties:
                      name:
                        description: Names the check in messages; it selects no object.
                        type: string
                      featureID:
                        description: Resources stands for policyRefs, Helm for helmCharts and Kustomize for kustomizationRefs.
                        type: string
                        enum:
                          - Resources
                          - Helm
                          - Kustomize
                      group:
                        description: The API group of the objects to look at.
                        type: string
                      version:
                        description: Their API version.
                        type: string
                      kind:
                        description: Their kind.
                        type: string
                      namespace:
                        description: Their namespace; empty means all.
                        type: string
                      labelFilters:
                        description: Look only at objects that pass all of these.
                        type: array
                        items:
                          type: object
                          required:
                            - key
                            - operation
                          properties:
                            key:
                              description: The label to test.
                              type: string
                            operation:
                              description: How to test it.
                              type: string
                              enum:
                                - Equal
                                - Different
                                - Has
                                - DoesNotHave
                            value:
                              description: What Equal and Different compare with.
                              type: string
                      script:
                        description: Lua whose evaluate function returns a table with healthy and, optionally, message.
                        type: string
                      evaluateCEL:
                        description: An object passes when any of these is true.
                        type: array
                        items:
                          type: object
                          required:
                            - name
                            - rule
                          properties:
                            name:
                              description: Names the rule in messages.
                              type: string
                            rule:
                              description: A boolean CEL expression over the variable resource.
                              type: string
                      metricSource:
                        description: The Prometheus-compatible server that answers metricQueries.
                        type: object
                        required:
                          - url
                        properties:
                          url:
                            description: The server's address.
                            type: string
                            minLength: 1
                          path:
                            description: The path of its query API; by default api/v1/query.
                            type: string
                          secretRef:
                            description: A Secret in the matched cluster with token, or username and password.
                            type: object
                            x-kubernetes-map-type: atomic
                            properties:
                              namespace:
                                description: The Secret's namespace.
                                type: string
                              name:
                                description: The Secret's name.
                                type: string
                      metricQueries:
                        description: Instant queries whose results the script can read.
                        type: array
                        items:
                          type: object
                          required:
                            - name
                            - query
                          properties:
                            name:
                              description: The result's key in the script's metrics table.
                              type: string
                              minLength: 1
                            query:
                              description: PromQL that yields one value.
                              type: string
                              minLength: 1
                      jobCheck:
                        description: Run a Job, and pass when it completes. Excludes script and evaluateCEL.
                        type: object
                        required:
                          - jobRef
                        properties:
                          jobRef:
                            description: The source that holds the Job's manifest.
                            type: object
                            required:
                              - kind
                              - namespace
                              - name
                            properties:
                              kind:
                                description: The source's kind.
                                type: string
                                enum:
                                  - Secret
                                  - ConfigMap
                              namespace:
                                description: The source's namespace.
                                type: string
                              name:
                                description: The source's name.
                                type: string
                                minLength: 1
                          timeout:
                            description: How long the Job may take, such as 5m.
                            type: string
                validateHealths:
                  description: Must pass before a cluster counts as provisioned.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required:
                      - name
                      - featureID
                    x-kubernetes-validations:
                      - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                        message: a check with jobCheck takes neither script nor evaluateCEL
                    properties:
                      name:
                        description: Names the check in messages; it selects no object.
                        type: string
                      featureID:
                        description: Resources stands for policyRefs, Helm for helmCharts and Kustomize for kustomizationRefs.
                        type: string
                        enum:
                          - Resources
                          - Helm
                          - Kustomize
                      group:
                        description: The API group of the objects to look at.
                        type: string
                      version:
                        description: Their API version.
                        type: string
                      kind:
                        description: Their kind.
                        type: string
                      namespace:
                        description: Their namespace; empty means all.
                        type: string
                      labelFilters:
                        description: Look only at objects that pass all of these.
                        type: array
                        items:
                          type: object
                          required:
                            - key
                            - operation
                          properties:
                            key:
                              description: The label to test.
                              type: string
                            operation:
                              description: How to test it.
                              type: string
                              enum:
                                - Equal
                                - Different
                                - Has
                                - DoesNotHave
                            value:
                              description: What Equal and Different compare with.
                              type: string
                      script:
                        description: Lua whose evaluate function returns a table with healthy and, optionally, message.
                        type: string
                      evaluateCEL:
                        description: An object passes when any of these is true.
                        type: array
                        items:
                          type: object
                          required:
                            - name
                            - rule
                          properties:
                            name:
                              description: Names the rule in messages.
                              type: string
                            rule:
                              description: A boolean CEL expression over the variable resource.
                              type: string
                      metricSource:
                        description: The Prometheus-compatible server that answers metricQueries.
                        type: object
                        required:
                          - url
                        properties:
                          url:
                            description: The server's address.
                            type: string
                            minLength: 1
                          path:
                            description: The path of its query API; by default api/v1/query.
                            type: string
                          secretRef:
                            description: A Secret in the matched cluster with token, or username and password.
                            type: object
                            x-kubernetes-map-type: atomic
                            properties:
                              namespace:
                                description: The Secret's namespace.
                                type: string
                              name:
                                description: The Secret's name.
                                type: string
                      metricQueries:
                        description: Instant queries whose results the script can read.
                        type: array
                        items:
                          type: object
                          required:
                            - name
                            - query
                          properties:
                            name:
                              description: The result's key in the script's metrics table.
                              type: string
                              minLength: 1
                            query:
                              description: PromQL that yields one value.
                              type: string
                              minLength: 1
                      jobCheck:
                        description: Run a Job, and pass when it completes. Excludes script and evaluateCEL.
                        type: object
                        required:
                          - jobRef
                        properties:
                          jobRef:
                            description: The source that holds the Job's manifest.
                            type: object
                            required:
                              - kind
                              - namespace
                              - name
                            properties:
                              kind:
                                description: The source's kind.
                                type: string
                                enum:
                                  - Secret
                                  - ConfigMap
                              namespace:
                                description: The source's namespace.
                                type: string
                              name:
                                description: The source's name.
                                type: string
                                minLength: 1
                          timeout:
                            description: How long the Job may take, such as 5m.
                            type: string
                preDeleteChecks:
                  description: Must pass before anything is removed.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required:
                      - name
                      - featureID
                    x-kubernetes-validations:
                      - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                        message: a check with jobCheck takes neither script nor evaluateCEL
                    properties:
                      name:
                        description: Names the check in messages; it selects no object.
                        type: string
                      featureID:
                        description: Resources stands for policyRefs, Helm for helmCharts and Kustomize for kustomizationRefs.
                        type: string
                        enum:
                          - Resources
                          - Helm
                          - Kustomize
                      group:
                        description: The API group of the objects to look at.
                        type: string
                      version:
                        description: Their API version.
                        type: string
                      kind:
                        description: Their kind.
                        type: string
                      namespace:
                        description: Their namespace; empty means all.
                        type: string
                      labelFilters:
                        description: Look only at objects that pass all of these.
                        type: array
                        items:
                          type: object
                          required:
                            - key
                            - operation
                          properties:
                            key:
                              description: The label to test.
                              type: string
                            operation:
                              description: How to test it.
                              type: string
                              enum:
                                - Equal
                                - Different
                                - Has
                                - DoesNotHave
                            value:
                              description: What Equal and Different compare with.
                              type: string
                      script:
                        description: Lua whose evaluate function returns a table with healthy and, optionally, message.
                        type: string
                      evaluateCEL:
                        description: An object passes when any of these is true.
                        type: array
                        items:
                          type: object
                          required:
                            - name
                            - rule
                          properties:
                            name:
                              description: Names the rule in messages.
                              type: string
                            rule:
                              description: A boolean CEL expression over the variable resource.
                              type: string
                      metricSource:
                        description: The Prometheus-compatible server that answers metricQueries.
                        type: object
                        required:
                          - url
                        properties:
                          url:
                            description: The server's address.
                            type: string
                            minLength: 1
                          path:
                            description: The path of its query API; by default api/v1/query.
                            type: string
                          secretRef:
                            description: A Secret in the matched cluster with token, or username and password.
                            type: object
                            x-kubernetes-map-type: atomic
                            properties:
                              namespace:
                                description: The Secret's namespace.
                                type: string
                              name:
                                description: The Secret's name.
                                type: string
                      metricQueries:
                        description: Instant queries whose results the script can read.
                        type: array
                        items:
                          type: object
                          required:
                            - name
                            - query
                          properties:
                            name:
                              description: The result's key in the script's metrics table.
                              type: string
                              minLength: 1
                            query:
                              description: PromQL that yields one value.
                              type: string
                              minLength: 1
                      jobCheck:
                        description: Run a Job, and pass when it completes. Excludes script and evaluateCEL.
                        type: object
                        required:
                          - jobRef
                        properties:
                          jobRef:
                            description: The source that holds the Job's manifest.
                            type: object
                            required:
                              - kind
                              - namespace
                              - name
                            properties:
                              kind:
                                description: The source's kind.
                                type: string
                                enum:
                                  - Secret
                                  - ConfigMap
                              namespace:
                                description: The source's namespace.
                                type: string
                              name:
                                description: The source's name.
                                type: string
                                minLength: 1
                          timeout:
                            description: How long the Job may take, such as 5m.
                            type: string
                postDeleteChecks:
                  description: Must pass before a removal counts as complete.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required:
                      - name
                      - featureID
                    x-kubernetes-validations:
                      - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                        message: a check with jobCheck takes neither script nor evaluateCEL
                    properties:
                      name:
                        description: Names the check in messages; it selects no object.
                        type: string
                      featureID:
                        description: Resources stands for policyRefs, Helm for helmCharts and Kustomize for kustomizationRefs.
                        type: string
                        enum:
                          - Resources
                          - Helm
                          - Kustomize
                      group:
                        description: The API group of the objects to look at.
                        type: string
                      version:
                        description: Their API version.
                        type: string
                      kind:
                        description: Their kind.
                        type: string
                      namespace:
                        description: Their namespace; empty means all.
                        type: string
                      labelFilters:
                        description: Look only at objects that pass all of these.
                        type: array
                        items:
                          type: object
                          required:
                            - key
                            - operation
                          properties:
                            key:
                              description: The label to test.
                              type: string
                            operation:
                              description: How to test it.
                              type: string
                              enum:
                                - Equal
                                - Different
                                - Has
                                - DoesNotHave
                            value:
                              description: What Equal and Different compare with.
                              type: string
                      script:
                        description: Lua whose evaluate function returns a table with healthy and, optionally, message.
                        type: string
                      evaluateCEL:
                        description: An object passes when any of these is true.
                        type: array
                        items:
                          type: object
                          required:
                            - name
                            - rule
                          properties:
                            name:
                              description: Names the rule in messages.
                              type: string
                            rule:
                              description: A boolean CEL expression over the variable resource.
                              type: string
                      metricSource:
                        description: The Prometheus-compatible server that answers metricQueries.
                        type: object
                        required:
                          - url
                        properties:
                          url:
                            description: The server's address.
                            type: string
                            minLength: 1
                          path:
                            description: The path of its query API; by default api/v1/query.
                            type: string
                          secretRef:
                            description: A Secret in the matched cluster with token, or username and password.
                            type: object
                            x-kubernetes-map-type: atomic
                            properties:
                              namespace:
                                description: The Secret's namespace.
                                type: string
                              name:
                                description: The Secret's name.
                                type: string
                      metricQueries:
                        description: Instant queries whose results the script can read.
                        type: array
                        items:
                          type: object
                          required:
                            - name
                            - query
                          properties:
                            name:
                              description: The result's key in the script's metrics table.
                              type: string
                              minLength: 1
                            query:
                              description: PromQL that yields one value.
                              type: string
                              minLength: 1
                      jobCheck:
                        description: Run a Job, and pass when it completes. Excludes script and evaluateCEL.
                        type: object
                        required:
                          - jobRef
                        properties:
                          jobRef:
                            description: The source that holds the Job's manifest.
                            type: object
                            required:
                              - kind
                              - namespace
                              - name
                            properties:
                              kind:
                                description: The source's kind.
                                type: string
                                enum:
                                  - Secret
                                  - ConfigMap
                              namespace:
                                description: The source's namespace.
                                type: string
                              name:
                                description: The source's name.
                                type: string
                                minLength: 1
                          timeout:
                            description: How long the Job may take, such as 5m.
                            type: string
            status:
              description: How far the matched clusters have come.
              type: object
              default:
                observedGeneration: -1
              properties:
                observedGeneration:
                  description: The metadata.generation that this describes; -1 before the first reconcile.
                  type: integer
                  default: -1
                  format: int64
                observedSync:
                  description: The fleetwright.io/sync annotation that this status is about.
                  type: string
                conditions:
                  description: Ready, Reconciling and Stalled, and for some kinds Healthy.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    properties:
                      type:
                        description: Ready, Reconciling, Stalled or Healthy.
                        type: string
                        maxLength: 316
                      status:
                        description: Whether the condition holds.
                        type: string
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                      reason:
                        description: A fixed word for the cause.
                        type: string
                        minLength: 1
                        maxLength: 1024
                      message:
                        description: The cause in full, and what to do about it.
                        type: string
                        maxLength: 32768
                      observedGeneration:
                        description: The metadata.generation that this describes.
                        type: integer
                        format: int64
                      lastTransitionTime:
                        description: When status last changed.
                        type: string
                        format: date-time
                rollout:
                  description: The version of the profile that clusters are being brought to.
                  type: object
                  required:
                    - id
                  properties:
                    id:
                      description: A digest of the spec and of the sources that all clusters share.
                      type: string
                    phase:
                      description: Where it stands.
                      type: string
                      enum:
                        - Progressing
                        - Complete
                        - Halted
                        - RollingBack
                        - RolledBack
                    run:
                      description: Counts the profile's rollouts and their retries. Each update records it.
                      type: integer
                    firstRun:
                      description: Updates of this run or a later one are those that a rollback undoes.
                      type: integer
                    wave:
                      description: The index of the latest wave to have begun.
                      type: integer
                    waveName:
                      description: Its name.
                      type: string
                    soakUntil:
                      description: Set once that wave is healthy, while the next has to wait.
                      type: string
                      format: date-time
                    approved:
                      description: The manual waves that have been approved for this rollout.
                      type: array
                      x-kubernetes-list-type: atomic
                      items:
                        type: string
                    awaitingApproval:
                      description: Set while the rollout waits for a person.
                      type: object
                      required:
                        - wave
                        - id
                      properties:
                        wave:
                          description: The manual wave that is next.
                          type: string
                        id:
                          description: Put it in the annotation fleetwright.io/promote to let that wave begin.
                          type: string
                    version:
                      description: What is stored of it, where that includes sources that only some clusters read.
                      type: string
                    entry:
                      description: Its id in the history, once such a source has been edited.
                      type: string
                    failed:
                      description: The updates that count against maxFailures.
                      type: array
                      x-kubernetes-list-type: atomic
                      items:
                        type: object
                        required:
                          - cluster
                        properties:
                          cluster:
                            description: The cluster, as type/namespace/name.
                            type: string
                          sources:
                            description: A digest of the sources that only this cluster reads. A change in them ends a halt.
                            type: string
                    cause:
                      description: The failure that halted it.
                      type: string
                    retry:
                      description: The last fleetwright.io/retry annotation that was acted on.
                      type: string
                    lastGood:
                      description: The latest rollout that completed. Clusters that join while this one is held back get it.
                      type: string
                    lastGoodVersion:
                      description: The version that it had then.
                      type: string
                history:
                  description: The last ten rollouts, newest first.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required:
                      - id
                      - phase
                    properties:
                      id:
                        description: The rollout.
                        type: string
                      version:
                        description: What is stored of it, where that includes sources that only some clusters read.
                        type: string
                      phase:
                        description: How far it came.
                        type: string
                        enum:
                          - Progressing
                          - Complete
                          - Halted
                          - RollingBack
                          - RolledBack
                      commit:
                        description: The commit of its Git source.
                        type: string
                      tag:
                        description: The tag that the source's ref led to.
                        type: string
                      author:
                        description: That commit's author, if the commit is what changed.
                        type: string
                      subject:
                        description: And its subject.
                        type: string
                      manager:
                        description: Otherwise, the field manager that made the edit.
                        type: string
                      charts:
                        description: The charts whose versions changed.
                        type: array
                        x-kubernetes-list-type: atomic
                        items:
                          type: string
                      isUndo:
                        description: Whether it went back to an earlier rollout.
                        type: boolean
                      generation:
                        description: The profile's generation when it began.
                        type: integer
                      startTime:
                        description: When it began.
                        type: string
                        format: date-time
                      endTime:
                        description: When it completed, halted or was rolled back.
                        type: string
                        format: date-time
                policy:
                  description: The RolloutPolicy that applies.
                  type: string
                slots:
                  description: The updates that may be in flight. Each is recorded before it starts.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required:
                      - profile
                      - cluster
                      - summary
                      - uid
                      - attempt
                      - revision
                    properties:
                      profile:
                        description: The profile, as kind/namespace/name.
                        type: string
                      cluster:
                        description: The cluster, as type/namespace/name.
                        type: string
                      summary:
                        description: The name of their ClusterSummary, in the cluster's namespace.
                        type: string
                      uid:
                        description: That ClusterSummary's UID.
                        type: string
                      attempt:
                        description: The one desired state that the slot allows, by its number.
                        type: integer
                      revision:
                        description: The revision that it allows.
                        type: string
                      topology:
                        description: The cluster's value of the maxPerTopology label when the slot was taken.
                        type: string
                withdrawals:
                  description: The withdrawals that have been allowed and held.
                  type: object
                  properties:
                    recent:
                      description: Withdrawals that count against the limit for ten minutes.
                      type: array
                      x-kubernetes-list-type: atomic
                      items:
                        type: object
                        required:
                          - time
                          - count
                        properties:
                          time:
                            description: When they were allowed.
                            type: string
                            format: date-time
                          count:
                            description: How many.
                            type: integer
                    cleared:
                      description: The ClusterSummaries that may now be withdrawn, by the start of their UID.
                      type: array
                      x-kubernetes-list-type: atomic
                      items:
                        type: string
                    held:
                      description: Withdrawals that wait for approval.
                      type: object
                      required:
                        - id
                        - count
                      properties:
                        id:
                          description: Names exactly this set. Put it in the annotation fleetwright.io/approve to approve it.
                          type: string
                        count:
                          description: How many clusters are in it.
                          type: integer
                        byDefault:
                          description: Whether the default limit holds it, and not a policy's.
                          type: boolean
                        rollout:
                          description: The rollout that would leave clusters empty, if that is the cause.
                          type: string
                clusters:
                  description: Exact counts of the matched clusters, by state.
                  type: object
                  required:
                    - matched
                    - ready
                    - updating
                    - waiting
                    - failed
                    - unreachable
                    - paused
                  properties:
                    matched:
                      description: Clusters that the profile matches.
                      type: integer
                    ready:
                      description: Those that run their current revision.
                      type: integer
                    updating:
                      description: Those being deployed to.
                      type: integer
                    waiting:
                      description: Those that cannot start yet.
                      type: integer
                    failed:
                      description: Those where rendering or deploying failed.
                      type: integer
                    unreachable:
                      description: Those that do not answer.
                      type: integer
                    paused:
                      description: Those that are paused.
                      type: integer
                failures:
                  description: What is failing, grouped by cause.
                  type: array
                  items:
                    type: object
                    required:
                      - reason
                      - message
                      - count
                      - clusters
                    properties:
                      reason:
                        description: A fixed word for the cause.
                        type: string
                      message:
                        description: The cause in full.
                        type: string
                      count:
                        description: How many clusters it holds for.
                        type: integer
                      clusters:
                        description: Their names. The list may be cut short; count is exact.
                        type: array
                        items:
                          type: string
                health:
                  description: Exact counts of the matched clusters, by the health of their workloads.
                  type: object
                  required:
                    - healthy
                    - degraded
                    - unknown
                  properties:
                    healthy:
                      description: Clusters whose workloads are ready now.
                      type: integer
                    degraded:
                      description: Those where one has stopped being ready.
                      type: integer
                    unknown:
                      description: Those that are updating, cannot be seen or are not watched.
                      type: integer
                degraded:
                  description: What is degraded, grouped by cause.
                  type: array
                  items:
                    type: object
                    required:
                      - reason
                      - message
                      - count
                      - clusters
                    properties:
                      reason:
                        description: A fixed word for the cause.
                        type: string
                      message:
                        description: The cause in full.
                        type: string
                      count:
                        description: How many clusters it holds for.
                        type: integer
                      clusters:
                        description: Their names. The list may be cut short; count is exact.
                        type: array
                        items:
                          type: string
                waiting:
                  description: What clusters are waiting for, grouped by cause.
                  type: array
                  items:
                    type: object
                    required:
                      - reason
                      - message
                      - count
                      - clusters
                    properties:
                      reason:
                        description: A fixed word for the cause.
                        type: string
                      message:
                        description: The cause in full.
                        type: string
                      count:
                        description: How many clusters it holds for.
                        type: integer
                      clusters:
                        description: Their names. The list may be cut short; count is exact.
                        type: array
                        items:
                          type: string
                matchingClusters:
                  description: The matched clusters, sorted. The list stops at 1,000.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-preserve-unknown-fields: true
                updatingClusters:
                  description: Clusters that are taking the current version.
                  type: object
                  properties:
                    hash:
                      description: Identifies the version of the profile.
                      type: string
                      format: byte
                    clusters:
                      description: The clusters.
                      type: array
                      x-kubernetes-list-type: atomic
                      items:
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-preserve-unknown-fields: true
                updatedClusters:
                  description: Clusters that have taken the current version.
                  type: object
                  properties:
                    hash:
                      description: Identifies the version of the profile.
                      type: string
                      format: byte
                    clusters:
                      description: The clusters.
                      type: array
                      x-kubernetes-list-type: atomic
                      items:
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-preserve-unknown-fields: true
                failedClusters:
                  description: Clusters that failed, one by one.
                  type: array
                  items:
                    type: object
                    required:
                      - clusterRef
                      - failureMessage
                    properties:
                      clusterRef:
                        description: The cluster.
                        type: object
                        x-kubernetes-map-type: atomic
                        properties:
                          apiVersion:
                            description: The object's group and version.
                            type: string
                          kind:
                            description: The object's kind.
                            type: string
                          namespace:
                            description: The object's namespace.
                            type: string
                          name:
                            description: The object's name.
                            type: string
                          uid:
                            description: Plays no part in finding the object.
                            type: string
                          resourceVersion:
                            description: Plays no part in finding the object.
                            type: string
                          fieldPath:
                            description: Plays no part in finding the object.
                            type: string
                      failureMessage:
                        description: What went wrong.
                        type: string
                      lastFailureTime:
                        description: When it went wrong.
                        type: string
                        format: date-time
                dependenciesHash:
                  description: Identifies the clusters that dependent profiles need this one on.
                  type: string
                  format: byte
                reconciliationSuspended:
                  description: Whether the profile is paused.
                  type: boolean
                suspensionReason:
                  description: Why it is paused.
                  type: string
