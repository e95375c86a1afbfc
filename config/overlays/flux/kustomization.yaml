# For a Flux that was installed with its default NetworkPolicies. Apply it in addition to config/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - network-policy.yaml
