# Generated from src/api by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sveltosclusters.lib.projectsveltos.io
spec:
  group: lib.projectsveltos.io
  names:
    kind: SveltosCluster
    listKind: SveltosClusterList
    plural: sveltosclusters
    singular: sveltoscluster
    shortNames:
      - scluster
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: boolean
          jsonPath: .status.ready
        - name: Connection
          type: string
          jsonPath: .status.connectionStatus
        - name: Version
          type: string
          jsonPath: .status.version
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Paused
          type: boolean
          jsonPath: .spec.paused
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.failureMessage
          priority: 1
      schema:
        openAPIV3Schema:
          description: A cluster that profiles can match, reached through a kubeconfig Secret, a cloud identity or an agent.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: How to reach the cluster.
              type: object
              x-kubernetes-validations:
                - rule: '!(has(self.kubeconfigName) && has(self.workloadIdentity))'
                  message: set at most one of kubeconfigName and workloadIdentity
              properties:
                kubeconfigName:
                  description: The kubeconfig Secret in this namespace; by default NAME-sveltos-kubeconfig.
                  type: string
                kubeconfigKeyName:
                  description: The key in that Secret that holds the kubeconfig.
                  type: string
                paused:
                  description: Neither deploy to the cluster nor withdraw from it.
                  type: boolean
                consecutiveFailureThreshold:
                  description: Failed probes in a row that make the cluster Down.
                  type: integer
                  default: 3
                data:
                  description: Free-form facts about the cluster.
                  type: object
                  additionalProperties:
                    type: string
                tokenRequestRenewalOption:
                  description: Renew the kubeconfig's token regularly.
                  type: object
                  required:
                    - renewTokenRequestInterval
                  properties:
                    renewTokenRequestInterval:
                      description: How often to renew, such as 1h.
                      type: string
                    tokenDuration:
                      description: How long each token lasts.
                      type: string
                    saNamespace:
                      description: The namespace of the ServiceAccount that the token is for.
                      type: string
                    saName:
                      description: That ServiceAccount's name.
                      type: string
                    kubeconfigKeyName:
                      description: The key under which the renewed kubeconfig is stored.
                      type: string
                workloadIdentity:
                  description: Sign in with a cloud identity. Excludes kubeconfigName.
                  type: object
                  required:
                    - provider
                    - endpoint
                  x-kubernetes-validations:
                    - rule: has(self.aws) == (self.provider == 'AWS')
                      message: provider AWS needs aws, and no other provider takes it
                    - rule: has(self.gcp) == (self.provider == 'GCP')
                      message: provider GCP needs gcp, and no other provider takes it
                    - rule: has(self.azure) == (self.provider == 'Azure')
                      message: provider Azure needs azure, and no other provider takes it
                  properties:
                    provider:
                      description: The cloud. Set the one of aws, gcp and azure that goes with it.
                      type: string
                      enum:
                        - AWS
                        - GCP
                        - Azure
                    endpoint:
                      description: The address of the cluster's API server.
                      type: string
                      minLength: 1
                    caSecretRef:
                      description: A Secret with the API server's certificate authority.
                      type: object
                      x-kubernetes-map-type: atomic
                      properties:
                        name:
                          description: The Secret's name.
                          type: string
                          default: ''
                    aws:
                      description: Settings for AWS.
                      type: object
                      required:
                        - clusterName
                      properties:
                        clusterName:
                          description: The EKS cluster's name.
                          type: string
                          minLength: 1
                        region:
                          description: Its region.
                          type: string
                        roleARN:
                          description: A role to assume first.
                          type: string
                    gcp:
                      description: Settings for GCP.
                      type: object
                      required:
                        - clusterName
                        - projectID
                        - location
                      properties:
                        clusterName:
                          description: The GKE cluster's name.
                          type: string
                          minLength: 1
                        projectID:
                          description: Its project.
                          type: string
                          minLength: 1
                        location:
                          description: Its region or zone.
                          type: string
                          minLength: 1
                    azure:
                      description: Settings for Azure.
                      type: object
                      required:
                        - tenantID
                        - clientID
                      properties:
                        tenantID:
                          description: The identity's tenant.
                          type: string
                          minLength: 1
                        clientID:
                          description: The identity's client ID.
                          type: string
                          minLength: 1
                        clusterName:
                          description: The AKS cluster's name.
                          type: string
                        subscriptionID:
                          description: Its subscription.
                          type: string
                        resourceGroup:
                          description: Its resource group.
                          type: string
                activeWindow:
                  description: Keep the cluster paused outside a recurring window.
                  type: object
                  required:
                    - from
                    - to
                  properties:
                    from:
                      description: When the window opens, as a cron expression.
                      type: string
                      minLength: 1
                    to:
                      description: When it closes, as a cron expression.
                      type: string
                      minLength: 1
                readinessChecks:
                  description: Must pass before the cluster is ready.
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - resourceSelectors
                      - condition
                    properties:
                      name:
                        description: Names the check in messages.
                        type: string
                      resourceSelectors:
                        description: The objects to collect from the cluster.
                        type: array
                        items:
                          type: object
                          required:
                            - group
                            - version
                            - kind
                          properties:
                            group:
                              description: The API group of the objects to collect.
                              type: string
                            version:
                              description: Their API version.
                              type: string
                            kind:
                              description: Their kind.
                              type: string
                              minLength: 1
                            namespace:
                              description: Their namespace; empty means all.
                              type: string
                            name:
                              description: Collect only the object of this name.
                              type: string
                            selector:
                              description: Collect only objects with matching labels.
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
                            evaluate:
                              description: Lua that says whether to collect an object.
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
                      condition:
                        description: Lua that judges the collected objects together.
                        type: string
                livenessChecks:
                  description: Must keep passing for the cluster to be healthy.
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - resourceSelectors
                      - condition
                    properties:
                      name:
                        description: Names the check in messages.
                        type: string
                      resourceSelectors:
                        description: The objects to collect from the cluster.
                        type: array
                        items:
                          type: object
                          required:
                            - group
                            - version
                            - kind
                          properties:
                            group:
                              description: The API group of the objects to collect.
                              type: string
                            version:
                              description: Their API version.
                              type: string
                            kind:
                              description: Their kind.
                              type: string
                              minLength: 1
                            namespace:
                              description: Their namespace; empty means all.
                              type: string
                            name:
                              description: Collect only the object of this name.
                              type: string
                            selector:
                              description: Collect only objects with matching labels.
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
                            evaluate:
                              description: Lua that says whether to collect an object.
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
                      condition:
                        description: Lua that judges the collected objects together.
                        type: string
                pullMode:
                  description: An agent in the cluster fetches its content. Cannot be changed.
                  type: boolean
                  default: false
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: pullMode cannot be changed
            status:
              description: What probing it has found.
              type: object
              properties:
                ready:
                  description: Whether the cluster has ever answered and passed its readiness checks. An outage shows in connectionStatus.
                  type: boolean
                connectionStatus:
                  description: Whether the cluster answers now.
                  type: string
                  enum:
                    - Healthy
                    - Down
                connectionFailures:
                  description: Failed probes in a row, counted up to the threshold.
                  type: integer
                  default: 0
                version:
                  description: The cluster's Kubernetes version.
                  type: string
                endpoint:
                  description: A digest of the address that last answered.
                  type: string
                clusterID:
                  description: The UID of the cluster's kube-system namespace, by which two registrations of it are recognised.
                  type: string
                failureReason:
                  description: A fixed word for why the cluster is Down.
                  type: string
                failureMessage:
                  description: Why the cluster is Down, which check is failing, or why its token is not renewed.
                  type: string
                lastReconciledTokenRequestAt:
                  description: When the token was last renewed.
                  type: string
                tokenExpiresAt:
                  description: When the token that is being renewed runs out.
                  type: string
                  format: date-time
                tokenRenewalFailure:
                  description: Why the last renewal failed, until one succeeds.
                  type: string
                nextPause:
                  description: When the active window next closes.
                  type: string
                  format: date-time
                nextUnpause:
                  description: When the active window next opens.
                  type: string
                  format: date-time
                activeWindowHash:
                  description: Identifies the window that those two times come from.
                  type: string
                  format: byte
                activeWindowError:
                  description: Why the window cannot be used. The cluster stays paused meanwhile.
                  type: string
                agentLastReportTime:
                  description: 'Set while the cluster''s agent is silent: when it last reported.'
                  type: string
                  format: date-time
