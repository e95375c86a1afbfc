# Generated from src/api by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusteragents.fleetwright.io
spec:
  group: fleetwright.io
  names:
    kind: ClusterAgent
    listKind: ClusterAgentList
    plural: clusteragents
    singular: clusteragent
    shortNames:
      - cagent
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Cluster-namespace
          type: string
          jsonPath: .spec.clusterNamespace
        - name: Cluster
          type: string
          jsonPath: .spec.clusterName
        - name: Version
          type: string
          jsonPath: .status.version
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: Where the controller and the agent of a cluster in pull mode talk. The register command creates it.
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
              description: The cluster, and what the controller tells its agent.
              type: object
              required:
                - clusterNamespace
                - clusterName
                - clusterUID
              x-kubernetes-map-type: atomic
              properties:
                clusterNamespace:
                  description: The SveltosCluster's namespace.
                  type: string
                  minLength: 1
                clusterName:
                  description: Its name.
                  type: string
                  minLength: 1
                clusterUID:
                  description: Its UID. The agent is revoked once no such SveltosCluster exists.
                  type: string
                  minLength: 1
                cluster:
                  description: What the agent needs of the SveltosCluster, as JSON.
                  type: string
                refusal:
                  description: Why the agent must leave its cluster alone.
                  type: string
                summaries:
                  description: The resourceVersion of each of the cluster's ClusterSummaries, by name.
                  type: object
                  additionalProperties:
                    type: string
                calls:
                  description: What this side asks of the other.
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    required:
                      - id
                      - method
                      - body
                    properties:
                      id:
                        description: Unique to this call.
                        type: string
                        maxLength: 64
                      method:
                        description: What is asked.
                        type: string
                        maxLength: 64
                      body:
                        description: Its arguments, as gzipped JSON in base64.
                        type: string
                replies:
                  description: Its answers to the other side's calls.
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    required:
                      - id
                      - body
                    properties:
                      id:
                        description: The call that this answers.
                        type: string
                        maxLength: 64
                      body:
                        description: Its result or its error, as gzipped JSON in base64.
                        type: string
            status:
              description: What the agent tells the controller.
              type: object
              x-kubernetes-map-type: atomic
              properties:
                version:
                  description: The agent's version.
                  type: string
                  maxLength: 64
                protocol:
                  description: The version of the protocol that it speaks.
                  type: integer
                clusterID:
                  description: The UID of its cluster's kube-system namespace.
                  type: string
                  maxLength: 64
                health:
                  description: What the agent's probes of its own cluster have found.
                  type: object
                  properties:
                    ready:
                      description: Whether the cluster has passed its readiness checks.
                      type: boolean
                    connectionStatus:
                      description: Whether it answers the agent, and passes its checks.
                      type: string
                      enum:
                        - Healthy
                        - Down
                    connectionFailures:
                      description: Failed probes in a row.
                      type: integer
                    version:
                      description: Its Kubernetes version.
                      type: string
                      maxLength: 64
                    failureReason:
                      description: A fixed word for why it is Down.
                      type: string
                      maxLength: 64
                    failureMessage:
                      description: Why it is Down, or which check is failing.
                      type: string
                      maxLength: 2000
                calls:
                  description: What this side asks of the other.
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    required:
                      - id
                      - method
                      - body
                    properties:
                      id:
                        description: Unique to this call.
                        type: string
                        maxLength: 64
                      method:
                        description: What is asked.
                        type: string
                        maxLength: 64
                      body:
                        description: Its arguments, as gzipped JSON in base64.
                        type: string
                replies:
                  description: Its answers to the other side's calls.
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    required:
                      - id
                      - body
                    properties:
                      id:
                        description: The call that this answers.
                        type: string
                        maxLength: 64
                      body:
                        description: Its result or its error, as gzipped JSON in base64.
                        type: string
