apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetwright-agent
  namespace: fleetwright-agent
  labels:
    app.kubernetes.io/name: fleetwright-agent
---
# What profiles may deploy.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetwright-agent
  labels:
    app.kubernetes.io/name: fleetwright-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
  - kind: ServiceAccount
    name: fleetwright-agent
    namespace: fleetwright-agent
---
# The rest is what the agent needs for itself, if it is given a narrower role.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetwright-agent
  namespace: fleetwright-agent
  labels:
    app.kubernetes.io/name: fleetwright-agent
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleetwright-agent
  namespace: fleetwright-agent
  labels:
    app.kubernetes.io/name: fleetwright-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fleetwright-agent
subjects:
  - kind: ServiceAccount
    name: fleetwright-agent
    namespace: fleetwright-agent
---
# The UID of kube-system identifies the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetwright-agent
  namespace: kube-system
  labels:
    app.kubernetes.io/name: fleetwright-agent
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleetwright-agent
  namespace: kube-system
  labels:
    app.kubernetes.io/name: fleetwright-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fleetwright-agent
subjects:
  - kind: ServiceAccount
    name: fleetwright-agent
    namespace: fleetwright-agent
