# For a cluster in pull mode. "fleetwright register --pull" prints these, with the image and the join Secret.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml
  - deployment.yaml
