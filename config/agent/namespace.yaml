apiVersion: v1
kind: Namespace
metadata:
  name: fleetwright-agent
  labels:
    app.kubernetes.io/name: fleetwright-agent
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
