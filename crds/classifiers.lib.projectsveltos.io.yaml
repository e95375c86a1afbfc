# Generated from src/api by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: classifiers.lib.projectsveltos.io
spec:
  group: lib.projectsveltos.io
  names:
    kind: Classifier
    listKind: ClassifierList
    plural: classifiers
    singular: classifier
    shortNames:
      - clsf
  scope: Cluster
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
          jsonPath: .status.matched
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          description: Labels clusters by their Kubernetes version and by what runs in them.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: Which clusters get which labels.
              type: object
              required:
                - classifierLabels
              properties:
                classifierLabels:
                  description: Put on a cluster while all constraints hold there.
                  type: array
                  items:
                    type: object
                    required:
                      - key
                      - value
                    properties:
                      key:
                        description: The label's key.
                        type: string
                      value:
                        description: Its value.
                        type: string
                kubernetesVersionConstraints:
                  description: On the cluster's Kubernetes version.
                  type: array
                  items:
                    type: object
                    required:
                      - version
                      - comparison
                    properties:
                      version:
                        description: A Kubernetes version, such as 1.34.0.
                        type: string
                      comparison:
                        description: How the cluster's version must compare with it.
                        type: string
                        enum:
                          - Equal
                          - NotEqual
                          - GreaterThan
                          - LessThan
                          - GreaterThanOrEqualTo
                          - LessThanOrEqualTo
                deployedResourceConstraint:
                  description: On what runs in the cluster.
                  type: object
                  required:
                    - resourceSelectors
                  properties:
                    resourceSelectors:
                      description: Without the script, each of these must find an object.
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
                    aggregatedClassification:
                      description: Lua that is given all the objects, and decides alone.
                      type: string
            status:
              description: What has become of it.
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
                matched:
                  description: How many clusters match.
                  type: integer
                clusterInfo:
                  description: Superseded by ClassifierReports. Not written.
                  type: array
                  items:
                    type: object
                    required:
                      - cluster
                      - hash
                    properties:
                      cluster:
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
                      hash:
                        description: Identifies the spec that this is about.
                        type: string
                        format: byte
                      status:
                        description: Where it stands on the cluster.
                        type: string
                        enum:
                          - Provisioning
                          - Provisioned
                          - Failed
                          - FailedNonRetriable
                          - Removing
                          - Removed
                      failureMessage:
                        description: What is failing.
                        type: string
                machingClusterStatuses:
                  description: Superseded by ClassifierReports. Not written.
                  type: array
                  items:
                    type: object
                    required:
                      - clusterRef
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
                      managedLabels:
                        description: The keys that it has put on the cluster.
                        type: array
                        items:
                          type: string
                      unManagedLabels:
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
