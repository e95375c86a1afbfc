apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetwright-dashboard
  namespace: fleetwright-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetwright-dashboard
rules:
  # One set of watches serves everybody. Each person is shown what they may list themselves.
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterprofiles, profiles, clustersummaries]
    verbs: [list, watch]
  - apiGroups: [lib.projectsveltos.io]
    resources: [sveltosclusters, eventtriggers]
    verbs: [list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [list, watch]
  - apiGroups: [fleetwright.io]
    resources: [rolloutpolicies]
    verbs: [list, watch]
  # Every review, diff and action is made as the person who is signed in.
  - apiGroups: [""]
    resources: [users, groups]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetwright-dashboard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetwright-dashboard
subjects:
  - kind: ServiceAccount
    name: fleetwright-dashboard
    namespace: fleetwright-system
---
# For people. Bind it in a namespace for a tenant, or in the cluster for the whole fleet.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetwright-viewer
rules:
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterprofiles, profiles, clustersummaries]
    verbs: [get, list, watch]
  - apiGroups: [lib.projectsveltos.io]
    resources: [sveltosclusters, eventtriggers]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [fleetwright.io]
    resources: [rolloutpolicies]
    verbs: [get, list, watch]
