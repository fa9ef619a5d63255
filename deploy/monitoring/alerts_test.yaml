# Run these with .ci/alerts, or with: promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a lasting lack of quorum fires, and a restart does not
    interval: 1m
    input_series:
      - {series: 'peerlock_ready{job="locks", instance="a"}', values: 1 1 0 1 1 0x10}
      - {series: 'peerlock_ready{job="locks", instance="b"}', values: 1x15}
    alert_rule_test:
      - {alertname: PeerlockNoQuorum, eval_time: 2m, exp_alerts: []}
      - {alertname: PeerlockNoQuorum, eval_time: 3m, exp_alerts: []}
      - alertname: PeerlockNoQuorum
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: locks, instance: a}
            exp_annotations:
              summary: "a cannot grant locks. 'peerlock status' says why."
              runbook_url: https://github.com/peerlock/peerlock/blob/main/docs/monitoring.md#peerlocknoquorum

  - name: a lasting lack of margin fires, and a lone member, a stopped cluster or one cut member does not
    interval: 1m
    input_series:
      - {series: 'peerlock_can_lose{job="locks", instance="a"}', values: 1 1 0x20}
      - {series: 'peerlock_ready{job="locks", instance="a"}', values: 1x22}
      - {series: 'peerlock_warnings{job="locks", instance="a"}', values: 0 0 1x20}
      - {series: 'peerlock_can_lose{job="alone", instance="a"}', values: 0x22}
      - {series: 'peerlock_ready{job="alone", instance="a"}', values: 1x22}
      - {series: 'peerlock_warnings{job="alone", instance="a"}', values: 0x22}
      - {series: 'peerlock_can_lose{job="stopped", instance="a"}', values: 0x22}
      - {series: 'peerlock_ready{job="stopped", instance="a"}', values: 0x22}
      - {series: 'peerlock_warnings{job="stopped", instance="a"}', values: 1x22}
      - {series: 'peerlock_can_lose{job="five", instance="a"}', values: 1x22}
      - {series: 'peerlock_ready{job="five", instance="a"}', values: 1x22}
      - {series: 'peerlock_warnings{job="five", instance="a"}', values: 1x22}
      - {series: 'peerlock_can_lose{job="five", instance="b"}', values: 0x22}
      - {series: 'peerlock_ready{job="five", instance="b"}', values: 0x22}
      - {series: 'peerlock_warnings{job="five", instance="b"}', values: 0x22}
    alert_rule_test:
      - {alertname: PeerlockNoMargin, eval_time: 5m, exp_alerts: []}
      - alertname: PeerlockNoMargin
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: locks}
            exp_annotations:
              summary: "Locking in locks may stop if one more member dies."
              runbook_url: https://github.com/peerlock/peerlock/blob/main/docs/monitoring.md#peerlocknomargin

  - name: a loss fires for a while, and an expiry does not
    interval: 1m
    input_series:
      - {series: 'peerlock_losses_by_reason_total{job="locks", instance="a", reason="paused"}', values: 0 0 0 1x30}
      - {series: 'peerlock_losses_by_reason_total{job="locks", instance="a", reason="expired"}', values: 0+1x33}
    alert_rule_test:
      - {alertname: PeerlockHoldsLost, eval_time: 2m, exp_alerts: []}
      - alertname: PeerlockHoldsLost
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: locks, instance: a, reason: paused}
            exp_annotations:
              summary: "a has lost holds: paused. 'peerlock history' lists them."
              runbook_url: https://github.com/peerlock/peerlock/blob/main/docs/monitoring.md#peerlockholdslost
      - {alertname: PeerlockHoldsLost, eval_time: 20m, exp_alerts: []}

  - name: an old hold in the way fires, and a series of young ones does not
    interval: 1m
    input_series:
      - {series: 'peerlock_blocking_hold_seconds{job="locks", instance="a"}', values: 0+60x20}
      - {series: 'peerlock_blocking_hold_seconds{job="locks", instance="b"}', values: 0+60x10 0+60x10}
    alert_rule_test:
      - {alertname: PeerlockStuckHolder, eval_time: 15m, exp_alerts: []}
      - alertname: PeerlockStuckHolder
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, job: locks, instance: a}
            exp_annotations:
              summary: "A hold at a is over 15 minutes old, and has kept others waiting. 'peerlock locks' shows it."
              runbook_url: https://github.com/peerlock/peerlock/blob/main/docs/monitoring.md#peerlockstuckholder

  - name: changes that go on fire, and a rollout does not
    interval: 1m
    input_series:
      - {series: 'peerlock_view_changes_total{job="locks", instance="a"}', values: 0+1x60}
      - {series: 'peerlock_view_changes_total{job="rollout", instance="a"}', values: 0+2x15 30x45}
    alert_rule_test:
      - {alertname: PeerlockMembershipUnstable, eval_time: 25m, exp_alerts: []}
      - alertname: PeerlockMembershipUnstable
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: locks}
            exp_annotations:
              summary: "The members of locks have kept changing for 30 minutes. 'peerlock history' says which."
              runbook_url: https://github.com/peerlock/peerlock/blob/main/docs/monitoring.md#peerlockmembershipunstable
