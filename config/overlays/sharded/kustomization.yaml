# Three replicas that share the deploying between them. Name it under `components` in config/kustomization.yaml.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
replicas:
  - name: fleetwright
    count: 3
patches:
  - target: { kind: Deployment, name: fleetwright }
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --auto-shard
