apiVersion: v2
name: fleetwright
description: A fleet configuration reconciler for Kubernetes that serves the Sveltos API
type: application
# Both follow package.json.
version: 0.1.0
appVersion: 0.1.0
keywords: [fleet, multi-cluster, sveltos]
