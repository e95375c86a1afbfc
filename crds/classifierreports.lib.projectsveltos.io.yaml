# Generated from src/api by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: classifierreports.lib.projectsveltos.io
spec:
  group: lib.projectsveltos.io
  names:
    kind: ClassifierReport
    listKind: ClassifierReportList
    plural: classifierreports
    singular: classifierreport
    shortNames:
      - clrep
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Match
          type: boolean
          jsonPath: .spec.match
        - name: Cluster
          type: string
          jsonPath: .spec.clusterName
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: Whether one cluster matches one Classifier. The controller writes it.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What one Classifier found in one cluster.
              type: object
              required:
                - clusterNamespace
                - clusterName
                - clusterType
                - classifierName
                - match
              properties:
                clusterNamespace:
                  description: The cluster's namespace.
                  type: string
                clusterName:
                  description: The cluster's name.
                  type: string
                clusterType:
                  description: Sveltos for a SveltosCluster, Capi for a Cluster API Cluster.
                  type: string
                classifierName:
                  description: The Classifier.
                  type: string
                match:
                  description: Whether all of its constraints hold.
                  type: boolean
            status:
              description: Which labels it has there.
              type: object
              properties:
                managedLabels:
                  description: The keys that it has put on the cluster.
                  type: array
                  items:
                    type: string
                unmanagedLabels:
                  description: The keys that another classifier has there.
                  type: array
                  items:
                    type: object
                    required:
                      - key
                    properties:
                      key:
                        description: The key.
                        type: string
                      failureMessage:
                        description: Who has it.
                        type: string
                phase:
                  description: How far Sveltos's agent has delivered it. Fleetwright has no such step.
                  type: string
                  enum:
                    - WaitingForDelivery
                    - Delivering
                    - Processed
                deploymentStatus:
                  description: Where it stands on the cluster.
                  type: string
                  enum:
                    - Provisioning
                    - Provisioned
                    - Failed
                    - FailedNonRetriable
                    - Removing
                    - Removed
                hash:
                  description: Kept for Sveltos.
                  type: string
                  format: byte
                failureMessage:
                  description: Kept for Sveltos.
                  type: string
