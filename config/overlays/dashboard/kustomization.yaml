# The dashboard for a team, behind an OIDC login. docs/guides/use-the-dashboard.md says what it needs.
# Name it under `components` in config/kustomization.yaml, which gives it the controller's image.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - deployment.yaml
