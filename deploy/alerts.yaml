# Prometheus rules, for a scrape job named signoff. Replicas report the same figures, so each rule takes their max.
groups:
  - name: signoff
    rules:
      - alert: SignoffDown
        expr: max(up{job="signoff"}) == 0 or absent(up{job="signoff"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No signoff daemon answers, or its store cannot be read. Gated actions do not run.

      - alert: SignoffChannelDown
        expr: max by (channel) (signoff_channel_up) == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.channel }} is not working. `signoff doctor` gives the cause."

      - alert: SignoffDeliveryLagging
        expr: max by (channel) (signoff_delivery_lag_seconds) > 120
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.channel }} is over two minutes behind, so requests may expire unseen."

      - alert: SignoffDeliveryFailed
        expr: max by (channel) (delta(signoff_delivery_failed[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.channel }} gave up a delivery. `signoff doctor` gives the cause."

      - alert: SignoffNobodyCanDecide
        expr: max by (reason) (increase(signoff_outcomes_total{reason=~"no_approver|policy_error"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Requests are denied with {{ $labels.reason }}. Check the roles and the rules."

      - alert: SignoffRequestsExpiring
        expr: max(increase(signoff_outcomes_total{status="expired"}[1h])) >= 5
        labels: { severity: warning }
        annotations:
          summary: Five or more requests timed out in the last hour.
