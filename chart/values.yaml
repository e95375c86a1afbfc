image:
  repository: fleetwright
  # The chart's appVersion, if empty.
  tag: ""
  # As in sha256:…. It takes the place of the tag.
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

# Without autoShard one replica works, and the others wait for its Lease.
replicas: 1
# Shares the deploying among the replicas.
autoShard: false
# Grants what deploymentType Local needs. Whoever can write a ClusterProfile is then an administrator of this cluster.
allowLocal: false

# The memory limit also decides how many Helm processes run at once, and how many connections stay open.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi

# For a proxy with a password, set HTTPS_PROXY from a Secret in extraEnv.
proxy:
  https: ""
  http: ""
  # Domains, addresses and CIDR ranges to reach directly.
  noProxy: []

# A cloud identity comes from the ServiceAccount's annotations and, on Azure, from a label of the pod.
serviceAccount:
  annotations: {}
podLabels: {}
podAnnotations: {}
# The identity is not used until you fill at least one of these lists. A cluster must be on each list that you fill.
workloadIdentity:
  # Namespaces whose clusters may use it.
  namespaces: []
  # The API servers that may be sent its token, written as in NO_PROXY: domains, addresses and CIDR ranges.
  endpoints: []

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

crds:
  # Turn this off only if something else applies this version's CRDs before each upgrade.
  install: true
