apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: fleetwright
  labels:
    app.kubernetes.io/name: fleetwright
# Without the operator, the content of spec is a Prometheus rule file.
spec:
  groups:
    - name: fleetwright
      rules:
        - alert: FleetwrightNoLeader
          expr: >-
            absent(fleetwright_leader{job="fleetwright"} == 1)
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "No Fleetwright replica is reconciling."
        - alert: FleetwrightProfileStalled
          expr: >-
            max by (profile_kind, profile_namespace, profile_name) (fleetwright_profile_condition{job="fleetwright", condition="Stalled"}) == 1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.profile_kind }} {{ $labels.profile_name }} is stalled until someone changes something."
        - alert: FleetwrightProfileNotConverging
          expr: >-
            max by (profile_kind, profile_namespace, profile_name) (fleetwright_profile_condition{job="fleetwright", condition="Reconciling"}) == 1
          for: 2h
          labels:
            severity: info
          annotations:
            summary: "{{ $labels.profile_kind }} {{ $labels.profile_name }} has been reconciling for two hours."
        - alert: FleetwrightDeploymentsFailing
          expr: >-
            max by (profile_kind, profile_namespace, profile_name) (fleetwright_profile_clusters{job="fleetwright", state="failed"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.profile_kind }} {{ $labels.profile_name }} is failing on {{ $value }} clusters."
        - alert: FleetwrightWorkloadsDegraded
          expr: >-
            max by (profile_kind, profile_namespace, profile_name) (fleetwright_profile_degraded_clusters{job="fleetwright"}) > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "Workloads of {{ $labels.profile_kind }} {{ $labels.profile_name }} have stopped being ready on {{ $value }} clusters."
        - alert: FleetwrightOwnershipConflict
          expr: >-
            max by (profile_kind, profile_namespace, profile_name) (fleetwright_profile_failures{job="fleetwright", reason="OwnershipConflict"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.profile_kind }} {{ $labels.profile_name }} wants objects that another profile owns."
        - alert: FleetwrightClustersUnreachable
          expr: >-
            max(fleetwright_clusters{job="fleetwright", state="unreachable"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ $value }} clusters do not answer."
        - alert: FleetwrightTokenRenewalFailing
          expr: >-
            max(fleetwright_token_renewal_failing{job="fleetwright"}) > 0
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: "The tokens of {{ $value }} clusters are not being renewed. Run fleetwright check to see why."
        - alert: FleetwrightDriftKeepsReturning
          expr: >-
            sum by (profile_kind, profile_namespace, profile_name) (increase(fleetwright_drift_repairs_total{job="fleetwright"}[15m])) > 5
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: "Something keeps changing what {{ $labels.profile_kind }} {{ $labels.profile_name }} deploys."
        - alert: FleetwrightQueueSlow
          expr: >-
            histogram_quantile(0.9, sum by (name, le) (rate(workqueue_queue_duration_seconds_bucket{job="fleetwright"}[10m]))) > 60
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "Work waits over a minute in the {{ $labels.name }} queue."
        - alert: FleetwrightPassesFailing
          expr: >-
            sum by (controller) (rate(controller_runtime_reconcile_errors_total{job="fleetwright"}[5m])) > 0.1
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "Passes of the {{ $labels.controller }} controller keep failing; see the log."
        - alert: FleetwrightManagementAPIFailing
          expr: >-
            sum(rate(fleetwright_api_requests_total{job="fleetwright", target="management", code=~"none|401|403|429|5.."}[5m]))
            / sum(rate(fleetwright_api_requests_total{job="fleetwright", target="management"}[5m])) > 0.05
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "Over 5% of the requests to the management cluster fail."
        - alert: FleetwrightWatchesFailing
          expr: >-
            sum(rate(fleetwright_watch_restarts_total{job="fleetwright", target="management", cause="error"}[5m])) > 0.02
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "Watches of the management cluster keep failing, so changes may go unseen."
