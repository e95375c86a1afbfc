# Generated from src/api by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: eventreports.lib.projectsveltos.io
spec:
  group: lib.projectsveltos.io
  names:
    kind: EventReport
    listKind: EventReportList
    plural: eventreports
    singular: eventreport
    shortNames:
      - erep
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
          jsonPath: .spec.clusterName
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: What one EventSource found in one cluster. The controller writes it.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What one EventSource found in one cluster.
              type: object
              required:
                - clusterNamespace
                - clusterName
                - clusterType
                - eventSourceName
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
                eventSourceName:
                  description: The EventSource.
                  type: string
                matchingResources:
                  description: The objects that match.
                  type: array
                  x-kubernetes-list-type: atomic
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
                resources:
                  description: 'With collectResources: those objects as JSON, between lines of ---. Secrets are left out.'
                  type: string
                  format: byte
                cloudEvents:
                  description: CloudEvents from NATS. Not written.
                  type: array
                  items:
                    type: string
                    format: byte
            status:
              description: Kept for Sveltos.
              type: object
              properties:
                phase:
                  description: How far Sveltos's agent has delivered it. Fleetwright has no such step.
                  type: string
                  enum:
                    - WaitingForDelivery
                    - Delivering
                    - Processed
                failureMessage:
                  description: Not written. See the trigger's status.
                  type: string
