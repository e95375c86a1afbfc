# Generated from src/api by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutpolicies.fleetwright.io
spec:
  group: fleetwright.io
  names:
    kind: RolloutPolicy
    listKind: RolloutPolicyList
    plural: rolloutpolicies
    singular: rolloutpolicy
    shortNames:
      - rpol
  scope: Cluster
  versions:
    - name: v1alpha1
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
          jsonPath: .spec.maxConcurrent
        - name: In-flight
          type: integer
          jsonPath: .status.inFlight
        - name: On-failure
          type: string
          jsonPath: .spec.onFailure
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          description: Limits on how the profiles that it selects may change their clusters.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: How the selected profiles may change their clusters.
              type: object
              properties:
                profileSelector:
                  description: Selects profiles of both kinds by label. Empty selects every profile.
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
                maxConcurrent:
                  description: How many updates may be in flight across all of those profiles.
                  type: integer
                  minimum: 1
                maxPerTopology:
                  description: A second cap, for each group of clusters.
                  type: object
                  required:
                    - key
                    - max
                  properties:
                    key:
                      description: A cluster label. Clusters without it count as one group.
                      type: string
                      minLength: 1
                    max:
                      description: How many updates may be in flight for each of its values.
                      type: integer
                      minimum: 1
                minInterval:
                  description: The least time between the starts of two updates.
                  type: string
                  maxLength: 32
                  pattern: ^(0|(([0-9]+(?:\.[0-9]+)?)(ns|us|µs|ms|s|m|h))+)$
                waves:
                  description: Groups of clusters that update in this order. Other clusters go last.
                  type: array
                  x-kubernetes-validations:
                    - rule: self.all(a, self.exists_one(b, b.name == a.name))
                      message: waves must have different names
                  maxItems: 32
                  items:
                    type: object
                    required:
                      - name
                      - clusterSelector
                    properties:
                      name:
                        description: Names the wave in status and Events.
                        type: string
                        minLength: 1
                        maxLength: 63
                      clusterSelector:
                        description: A cluster belongs to the first wave that selects it. Empty selects all.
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
                      soak:
                        description: How long the wave must have been healthy before the next begins.
                        type: string
                        maxLength: 32
                        pattern: ^(0|(([0-9]+(?:\.[0-9]+)?)(ns|us|µs|ms|s|m|h))+)$
                      approval:
                        description: With Manual, it begins only after "fleetwright rollout promote".
                        type: string
                        enum:
                          - Automatic
                          - Manual
                waitForWorkloads:
                  description: An update is healthy only once the workloads that it deploys are ready.
                  type: boolean
                  default: true
                progressDeadline:
                  description: An update that is not healthy after this long has failed.
                  type: string
                  default: 10m
                  maxLength: 32
                  pattern: ^(0|(([0-9]+(?:\.[0-9]+)?)(ns|us|µs|ms|s|m|h))+)$
                maxFailures:
                  description: How many failed clusters a rollout tolerates.
                  type: integer
                  default: 0
                  minimum: 0
                onFailure:
                  description: Halt starts no more clusters. Rollback also returns those already touched to their last good revision.
                  type: string
                  default: Halt
                  enum:
                    - Halt
                    - Rollback
                notifications:
                  description: Whom to tell when a rollout stops, ends or waits, or a profile is degraded.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required:
                      - name
                      - type
                    properties:
                      name:
                        description: Names it in status.
                        type: string
                      type:
                        description: The service.
                        type: string
                        enum:
                          - KubernetesEvent
                          - Slack
                          - Webex
                          - Discord
                          - Teams
                          - Telegram
                          - SMTP
                          - Webhook
                      notificationRef:
                        description: The Secret with the service's address and credentials.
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
                maxWithdrawals:
                  description: 'How many clusters a profile may leave within ten minutes without approval: a count or a percentage. By default half of them, or two if that is more.'
                  pattern: ^(100|[0-9]{1,2})%$
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                    - rule: type(self) == string || self >= 0
                      message: must not be negative
                  anyOf:
                    - type: integer
                    - type: string
            status:
              description: Who holds the slots.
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
                inFlight:
                  description: How many slots are taken.
                  type: integer
                lastStartTime:
                  description: When the latest slot was given.
                  type: string
                  format: date-time
                lastProfile:
                  description: To which profile. The turn passes to the next.
                  type: string
                notifications:
                  description: What has been said, and what is yet to be delivered.
                  type: object
                  properties:
                    since:
                      description: When notifications began. What had ended by then is not announced.
                      type: string
                      format: date-time
                    announced:
                      description: What has been said last about each subject.
                      type: array
                      x-kubernetes-list-type: atomic
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    outbox:
                      description: The messages that have not reached every service yet, oldest first.
                      type: array
                      x-kubernetes-list-type: atomic
                      items:
                        type: object
                        required:
                          - id
                          - time
                          - event
                          - isTrouble
                          - title
                          - text
                          - pending
                        properties:
                          id:
                            description: The same for every try.
                            type: string
                          time:
                            description: When it was written.
                            type: string
                            format: date-time
                          event:
                            description: A fixed word for what happened.
                            type: string
                          isTrouble:
                            description: Whether that needs attention.
                            type: boolean
                          title:
                            description: One line, with no text from a cluster.
                            type: string
                          text:
                            description: The rest.
                            type: string
                          pending:
                            description: The notifications that have yet to deliver it.
                            type: array
                            items:
                              type: string
                    dropped:
                      description: How many messages were given up because the outbox was full, or a service refused them and took the next.
                      type: integer
                    summaries:
                      description: What became of each notification's last message.
                      type: array
                      x-kubernetes-list-type: atomic
                      items:
                        type: object
                        required:
                          - name
                          - status
                        properties:
                          name:
                            description: The notification.
                            type: string
                          status:
                            description: What became of its last message.
                            type: string
                            enum:
                              - Delivered
                              - FailedToDeliver
                          failureMessage:
                            description: Why it failed.
                            type: string
