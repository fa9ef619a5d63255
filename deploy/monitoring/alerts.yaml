# Alerting rules for Prometheus. They take each job to be one cluster.
# Each runbook_url leads to docs/monitoring.md. Point them at your own copy if your readers cannot reach this one.
groups:
  - name: peerlock
    rules:
      - alert: PeerlockNoQuorum
        expr: peerlock_ready == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot grant locks. 'peerlock status' says why."
          runbook_url: https://github.com/peerlock/peerlock/blob/main/docs/monitoring.md#peerlocknoquorum

      # A cluster that is meant to have one member has no warning, and so no alert.
      - alert: PeerlockNoMargin
        expr: max by (job) (peerlock_can_lose) == 0 and on (job) (peerlock_ready == 1 and peerlock_warnings > 0)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Locking in {{ $labels.job }} may stop if one more member dies."
          runbook_url: https://github.com/peerlock/peerlock/blob/main/docs/monitoring.md#peerlocknomargin

      # Somebody has asked for each eviction and each expiry, so those do not count.
      - alert: PeerlockHoldsLost
        expr: increase(peerlock_losses_by_reason_total{reason!~"evicted|expired"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has lost holds: {{ $labels.reason }}. 'peerlock history' lists them."
          runbook_url: https://github.com/peerlock/peerlock/blob/main/docs/monitoring.md#peerlockholdslost

      # Set the threshold above the longest job that others may wait for.
      - alert: PeerlockStuckHolder
        expr: peerlock_blocking_hold_seconds > 900
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "A hold at {{ $labels.instance }} is over 15 minutes old, and has kept others waiting. 'peerlock locks' shows it."
          runbook_url: https://github.com/peerlock/peerlock/blob/main/docs/monitoring.md#peerlockstuckholder

      # A rollout changes the members too, but it ends.
      - alert: PeerlockMembershipUnstable
        expr: max by (job) (increase(peerlock_view_changes_total[10m])) > 3
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The members of {{ $labels.job }} have kept changing for 30 minutes. 'peerlock history' says which."
          runbook_url: https://github.com/peerlock/peerlock/blob/main/docs/monitoring.md#peerlockmembershipunstable
