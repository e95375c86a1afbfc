# Generated from src/api by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: healthchecks.lib.projectsveltos.io
spec:
  group: lib.projectsveltos.io
  names:
    kind: HealthCheck
    listKind: HealthCheckList
    plural: healthchecks
    singular: healthcheck
    shortNames:
      - hcheck
  scope: Cluster
  versions:
    - name: v1beta1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: Says which objects of a cluster to look at, and which of them are healthy.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What to look at, and how to judge it.
              type: object
              required:
                - resourceSelectors
                - evaluateHealth
              properties:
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
                evaluateHealth:
                  description: Lua that gives each of them a status.
                  type: string
                  minLength: 1
                collectResources:
                  description: Put the objects in the report. Secrets are left out.
                  type: boolean
                  default: false
                evaluateIndependently:
                  description: Whether the script may be given the objects in batches. It is given all at once.
                  type: boolean
                  default: true
