# Flux admits downloads of its artifacts only from its own namespace. This admits Fleetwright's controller too.
# Change the two namespaces if either is installed elsewhere.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allow-fleetwright
  namespace: flux-system
spec:
  podSelector:
    matchLabels:
      app: source-controller
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: fleetwright-system
          podSelector:
            matchLabels:
              app.kubernetes.io/name: fleetwright
        # Flux's own controllers, which this policy would shut out if it were the only one.
        - podSelector: {}
      ports:
        # The pod's port, which the Service offers as 80.
        - protocol: TCP
          port: 9090
