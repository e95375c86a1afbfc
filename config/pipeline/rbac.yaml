apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetwright-pipeline
  namespace: fleetwright-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetwright-pipeline
rules:
  # A plan sends each file as a dry run, which takes the same rights as applying it.
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterprofiles, profiles, clusterpromotions]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [lib.projectsveltos.io]
    resources: [eventtriggers, eventsources]
    verbs: [get, list, create, patch]
  - apiGroups: [lib.projectsveltos.io]
    resources: [eventreports]
    verbs: [get]
  - apiGroups: [config.projectsveltos.io]
    resources: [clustersummaries]
    verbs: [list]
  - apiGroups: [lib.projectsveltos.io]
    resources: [sveltosclusters, clustersets, sets]
    verbs: [list]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [list]
  - apiGroups: [fleetwright.io]
    resources: [rolloutpolicies]
    verbs: [list]
  # To recognise the management cluster among the registered ones.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # To see whether Cluster API is installed.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetwright-pipeline
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetwright-pipeline
subjects:
  - kind: ServiceAccount
    name: fleetwright-pipeline
    namespace: fleetwright-system
---
# The stored revisions that a plan compares with.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetwright-pipeline
  namespace: fleetwright-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  # What triggers have made. To plan one that makes Secrets, it also has to list those.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleetwright-pipeline
  namespace: fleetwright-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fleetwright-pipeline
subjects:
  - kind: ServiceAccount
    name: fleetwright-pipeline
    namespace: fleetwright-system
---
# Bind this in each namespace that has ConfigMaps which profiles name. Git sources need none.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetwright-pipeline-sources
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, patch]
