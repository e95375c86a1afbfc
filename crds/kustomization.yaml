# Generated from src/api by `npm run crds`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - clusterprofiles.config.projectsveltos.io.yaml
  - profiles.config.projectsveltos.io.yaml
  - clustersummaries.config.projectsveltos.io.yaml
  - clusterconfigurations.config.projectsveltos.io.yaml
  - clusterreports.config.projectsveltos.io.yaml
  - clustersets.lib.projectsveltos.io.yaml
  - sets.lib.projectsveltos.io.yaml
  - sveltosclusters.lib.projectsveltos.io.yaml
  - clusterpromotions.config.projectsveltos.io.yaml
  - healthchecks.lib.projectsveltos.io.yaml
  - clusterhealthchecks.lib.projectsveltos.io.yaml
  - healthcheckreports.lib.projectsveltos.io.yaml
  - eventsources.lib.projectsveltos.io.yaml
  - eventtriggers.lib.projectsveltos.io.yaml
  - eventreports.lib.projectsveltos.io.yaml
  - classifiers.lib.projectsveltos.io.yaml
  - classifierreports.lib.projectsveltos.io.yaml
  - clusteragents.fleetwright.io.yaml
  - rolloutpolicies.fleetwright.io.yaml
