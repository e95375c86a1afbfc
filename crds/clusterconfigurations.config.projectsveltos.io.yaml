# Generated from src/api by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterconfigurations.config.projectsveltos.io
spec:
  group: config.projectsveltos.io
  names:
    kind: ClusterConfiguration
    listKind: ClusterConfigurationList
    plural: clusterconfigurations
    singular: clusterconfiguration
    shortNames:
      - cconf
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Cluster
          type: string
          jsonPath: .metadata.labels['projectsveltos\.io/cluster-name']
        - name: Type
          type: string
          jsonPath: .metadata.labels['projectsveltos\.io/cluster-type']
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: What all profiles have deployed to one cluster. The controller writes it.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            status:
              description: What each profile has deployed.
              type: object
              properties:
                clusterProfileResources:
                  description: An entry for each ClusterProfile that matches the cluster.
                  type: array
                  items:
                    type: object
                    required:
                      - clusterProfileName
                    properties:
                      Features:
                        description: What the profile has deployed, by feature.
                        type: array
                        items:
                          type: object
                          required:
                            - featureID
                          properties:
                            featureID:
                              description: Resources stands for policyRefs, Helm for helmCharts and Kustomize for kustomizationRefs.
                              type: string
                              enum:
                                - Resources
                                - Helm
                                - Kustomize
                            resources:
                              description: The deployed objects.
                              type: array
                              x-kubernetes-list-type: atomic
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            charts:
                              description: The deployed Helm releases.
                              type: array
                              items:
                                type: object
                                required:
                                  - repoURL
                                  - releaseName
                                  - chartVersion
                                  - lastAppliedTime
                                properties:
                                  repoURL:
                                    description: The chart's repository.
                                    type: string
                                    minLength: 1
                                  releaseName:
                                    description: The release's name.
                                    type: string
                                    minLength: 1
                                  namespace:
                                    description: The release's namespace.
                                    type: string
                                  chartVersion:
                                    description: The chart's version.
                                    type: string
                                  appVersion:
                                    description: The version of the application in it.
                                    type: string
                                  icon:
                                    description: The address of the chart's icon.
                                    type: string
                                  lastAppliedTime:
                                    description: When it was last installed or upgraded.
                                    type: string
                                    format: date-time
                      assignment:
                        description: The revision that the cluster was given, from which a deleted ClusterSummary is restored.
                        type: object
                        additionalProperties:
                          type: string
                      unlisted:
                        description: 'Set where the profile''s objects do not fit under Features: the digest of their list, which is stored.'
                        type: string
                      clusterProfileName:
                        description: The ClusterProfile's name.
                        type: string
                profileResources:
                  description: An entry for each Profile that matches the cluster.
                  type: array
                  items:
                    type: object
                    required:
                      - profileName
                    properties:
                      Features:
                        description: What the profile has deployed, by feature.
                        type: array
                        items:
                          type: object
                          required:
                            - featureID
                          properties:
                            featureID:
                              description: Resources stands for policyRefs, Helm for helmCharts and Kustomize for kustomizationRefs.
                              type: string
                              enum:
                                - Resources
                                - Helm
                                - Kustomize
                            resources:
                              description: The deployed objects.
                              type: array
                              x-kubernetes-list-type: atomic
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            charts:
                              description: The deployed Helm releases.
                              type: array
                              items:
                                type: object
                                required:
                                  - repoURL
                                  - releaseName
                                  - chartVersion
                                  - lastAppliedTime
                                properties:
                                  repoURL:
                                    description: The chart's repository.
                                    type: string
                                    minLength: 1
                                  releaseName:
                                    description: The release's name.
                                    type: string
                                    minLength: 1
                                  namespace:
                                    description: The release's namespace.
                                    type: string
                                  chartVersion:
                                    description: The chart's version.
                                    type: string
                                  appVersion:
                                    description: The version of the application in it.
                                    type: string
                                  icon:
                                    description: The address of the chart's icon.
                                    type: string
                                  lastAppliedTime:
                                    description: When it was last installed or upgraded.
                                    type: string
                                    format: date-time
                      assignment:
                        description: The revision that the cluster was given, from which a deleted ClusterSummary is restored.
                        type: object
                        additionalProperties:
                          type: string
                      unlisted:
                        description: 'Set where the profile''s objects do not fit under Features: the digest of their list, which is stored.'
                        type: string
                      profileName:
                        description: The Profile's name.
                        type: string
