# Generated from src/api by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterhealthchecks.lib.projectsveltos.io
spec:
  group: lib.projectsveltos.io
  names:
    kind: ClusterHealthCheck
    listKind: ClusterHealthCheckList
    plural: clusterhealthchecks
    singular: clusterhealthcheck
    shortNames:
      - chc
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
        - name: Healthy
          type: string
          jsonPath: .status.conditions[?(@.type=="Healthy")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          description: Runs checks on the clusters that it selects, and sends a message when they change.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: Where to look, and whom to tell.
              type: object
              required:
                - livenessChecks
                - notifications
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
                livenessChecks:
                  description: What must hold on each of them.
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - type
                    properties:
                      name:
                        description: Names the check in status and messages.
                        type: string
                      type:
                        description: Addons asks that every profile be deployed and healthy.
                        type: string
                        enum:
                          - Addons
                          - HealthCheck
                      livenessSourceRef:
                        description: 'For the type HealthCheck: the one to run, by name.'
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
                notifications:
                  description: Whom to tell when that changes.
                  type: array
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
            status:
              description: What the checks have found.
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
                matchingClusters:
                  description: The selected clusters. The list stops at 1,000.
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
                clusterCondition:
                  description: The result on each, failures first. The list may be cut short.
                  type: array
                  items:
                    type: object
                    required:
                      - clusterInfo
                    properties:
                      clusterInfo:
                        description: The cluster.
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
                      conditions:
                        description: One for each check.
                        type: array
                        items:
                          type: object
                          required:
                            - name
                            - type
                            - status
                            - lastTransitionTime
                          properties:
                            name:
                              description: The check.
                              type: string
                            type:
                              description: Its type and name, as TYPE:NAME.
                              type: string
                            status:
                              description: True, False or Unknown.
                              type: string
                            severity:
                              description: Warning, unless it passes.
                              type: string
                            reason:
                              description: A fixed word for the cause.
                              type: string
                            message:
                              description: What is unhealthy.
                              type: string
                            lastTransitionTime:
                              description: When status last changed.
                              type: string
                              format: date-time
                      notificationSummaries:
                        description: What became of each notification's last message.
                        type: array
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
