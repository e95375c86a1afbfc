# Rights in the management cluster. In a workload cluster the controller has those of that cluster's kubeconfig.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetwright
  namespace: fleetwright-system
  labels:
    app.kubernetes.io/name: fleetwright
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetwright
  labels:
    app.kubernetes.io/name: fleetwright
rules:
  # Update is for the finalizer.
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterprofiles, profiles, clusterpromotions]
    verbs: [get, list, watch, update]
  # Those of ClusterPromotions and EventTriggers.
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterprofiles]
    verbs: [create, delete]
  - apiGroups: [config.projectsveltos.io]
    resources: [clustersummaries, clusterconfigurations, clusterreports]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [config.projectsveltos.io]
    resources:
      - clusterprofiles/status
      - profiles/status
      - clusterpromotions/status
      - clustersummaries/status
      - clusterconfigurations/status
      - clusterreports/status
    verbs: [update, patch]
  - apiGroups: [lib.projectsveltos.io]
    resources: [sveltosclusters]
    verbs: [get, list, watch, update]
  - apiGroups: [lib.projectsveltos.io]
    resources: [clustersets, sets]
    verbs: [get, list, watch]
  - apiGroups: [lib.projectsveltos.io]
    resources: [sveltosclusters/status, clustersets/status, sets/status]
    verbs: [update, patch]
  # Update is for the finalizer.
  - apiGroups: [lib.projectsveltos.io]
    resources: [clusterhealthchecks, eventtriggers, classifiers]
    verbs: [get, list, watch, update]
  - apiGroups: [lib.projectsveltos.io]
    resources: [healthchecks, eventsources]
    verbs: [get, list, watch]
  - apiGroups: [lib.projectsveltos.io]
    resources: [healthcheckreports, eventreports, classifierreports]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [lib.projectsveltos.io]
    resources: [clusterhealthchecks/status, eventtriggers/status, classifiers/status, classifierreports/status]
    verbs: [update, patch]
  - apiGroups: [fleetwright.io]
    resources: [rolloutpolicies]
    verbs: [get, list, watch]
  - apiGroups: [fleetwright.io]
    resources: [rolloutpolicies/status]
    verbs: [update, patch]
  # Update is for the labels of Classifiers.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch, update]
  # What templates see as .InfrastructureProvider and .KubeadmControlPlane. Each provider brings kinds of its own.
  - apiGroups: [infrastructure.cluster.x-k8s.io, controlplane.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, buckets]
    verbs: [get, list, watch]
  # To check our own CRDs, and to notice when Cluster API's arrive.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  # To see whether Sveltos's controller is still running.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  # To recognise the management cluster among the registered ones.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # Sources and kubeconfigs, which can be in any namespace.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch]
  # A renewed token is stored in its cluster's kubeconfig Secret.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [patch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetwright
  labels:
    app.kubernetes.io/name: fleetwright
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetwright
subjects:
  - kind: ServiceAccount
    name: fleetwright
    namespace: fleetwright-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetwright
  namespace: fleetwright-system
  labels:
    app.kubernetes.io/name: fleetwright
rules:
  # Stored revisions, and the copies that EventTriggers render.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [create, update, delete]
  # Leader election, and the heartbeats of agents.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [fleetwright.io]
    resources: [clusteragents]
    verbs: [get, list, watch, update, delete]
  # To let an agent read its own revisions, and to revoke it when its cluster is deleted.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    verbs: [get, update, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [get, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleetwright
  namespace: fleetwright-system
  labels:
    app.kubernetes.io/name: fleetwright
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fleetwright
subjects:
  - kind: ServiceAccount
    name: fleetwright
    namespace: fleetwright-system
