# Generated from src/api by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: healthcheckreports.lib.projectsveltos.io
spec:
  group: lib.projectsveltos.io
  names:
    kind: HealthCheckReport
    listKind: HealthCheckReportList
    plural: healthcheckreports
    singular: healthcheckreport
    shortNames:
      - hcrep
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
          description: What one HealthCheck found in one cluster. The controller writes it.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What one HealthCheck found in one cluster.
              type: object
              required:
                - clusterNamespace
                - clusterName
                - clusterType
                - healthCheckName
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
                healthCheckName:
                  description: The HealthCheck.
                  type: string
                resourceStatuses:
                  description: What it found, trouble first.
                  type: array
                  items:
                    type: object
                    required:
                      - objectRef
                      - healthStatus
                    properties:
                      objectRef:
                        description: The object.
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
                      healthStatus:
                        description: What the script made of it.
                        type: string
                        enum:
                          - Healthy
                          - Progressing
                          - Degraded
                          - Suspended
                      message:
                        description: Why.
                        type: string
                      resource:
                        description: The object as JSON, with collectResources.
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
