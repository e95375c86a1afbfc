# What a pipeline needs to plan, apply and wait for profiles. Bind the roles to the identity that it has.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
