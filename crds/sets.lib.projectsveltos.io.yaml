# Generated from src/api by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sets.lib.projectsveltos.io
spec:
  group: lib.projectsveltos.io
  names:
    kind: Set
    listKind: SetList
    plural: sets
    singular: set
    shortNames:
      - lset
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
        - name: Max
          type: integer
          jsonPath: .spec.maxReplicas
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: Picks a number of clusters in its own namespace, for Profiles, and replaces those that fail.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: Which clusters to pick from, and how many.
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
                maxReplicas:
                  description: How many of the matching clusters to pick. 0 or absent picks none.
                  type: integer
            status:
              description: The matches and the picks.
              type: object
              properties:
                observedGeneration:
                  description: The metadata.generation that this describes.
                  type: integer
                  format: int64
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
                matchingClusterRefs:
                  description: The matching clusters, sorted. The list stops at 1,000.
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
                selectedClusterRefs:
                  description: The picked clusters, oldest pick first.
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
