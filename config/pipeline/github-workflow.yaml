# Save this as .github/workflows/fleet.yaml in the repository that has your profiles.
# It needs a runner that reaches the management cluster, with fleetwright, kubectl, helm, kustomize and gh on its PATH.
# The secret FLEET_KUBECONFIG is a kubeconfig for the ServiceAccount fleetwright-pipeline.
name: fleet
on:
  pull_request:
  push:
    branches: [main]
concurrency: fleet-${{ github.ref }}
env:
  KUBECONFIG: ${{ github.workspace }}/../kubeconfig
jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: self-hosted
    permissions: { contents: read, pull-requests: write }
    steps:
      - uses: actions/checkout@v4
      - name: Plan, and comment
        env:
          FLEET_KUBECONFIG: ${{ secrets.FLEET_KUBECONFIG }}
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: |
          install -m 600 /dev/stdin "$KUBECONFIG" <<< "$FLEET_KUBECONFIG"
          code=0
          fleetwright plan -R -f profiles --prune -l repo=fleet --checkout . --offline -o markdown > ../plan.md || code=$?
          if [ -s ../plan.md ]; then gh pr comment "$NUMBER" --body-file ../plan.md; fi
          [ "$code" -le 1 ]
  deploy:
    if: github.event_name == 'push'
    runs-on: self-hosted
    permissions: { contents: read }
    steps:
      - uses: actions/checkout@v4
      - name: Apply, and wait
        env:
          FLEET_KUBECONFIG: ${{ secrets.FLEET_KUBECONFIG }}
        run: |
          install -m 600 /dev/stdin "$KUBECONFIG" <<< "$FLEET_KUBECONFIG"
          kubectl apply -R -f profiles --prune -l repo=fleet --prune-allowlist=config.projectsveltos.io/v1beta1/ClusterProfile
          fleetwright wait -l repo=fleet --until-approval
