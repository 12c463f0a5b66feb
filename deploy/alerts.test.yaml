rule_files: [chart/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'moorline_leader{pod="a"}', values: 1x10 0x20}
      - {series: 'moorline_leader{pod="b"}', values: 0x31}
      - {series: 'moorline_oldest_age_seconds{state="Held"}', values: 0+120x30}
      - {series: 'moorline_oldest_age_seconds{state="Kept"}', values: 9000+60x30}
      - {series: 'moorline_namespace_objects{namespace="shop",state="Stalled"}', values: 0x10 1x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: MoorlineMoveStalled}
      - eval_time: 13m
        alertname: MoorlineMoveStalled
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: A move is past its move-timeout, and the old replicas still serve.
              runbook: docs/runbook.md#moorlinemovestalled
      - {eval_time: 10m, alertname: MoorlineNoLeader}
      - eval_time: 20m
        alertname: MoorlineNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Moorline controller holds the Lease, so deletions stay held.
              runbook: docs/runbook.md#moorlinenoleader
      - {eval_time: 15m, alertname: MoorlineStuck}
      - eval_time: 25m
        alertname: MoorlineStuck
        exp_alerts:
          - exp_labels: {severity: warning, state: Held}
            exp_annotations:
              summary: Something has been Held for over 30 minutes.
              runbook: docs/runbook.md#moorlinestuck
  - interval: 1m
    input_series:
      - {series: 'moorline_namespace_objects{namespace="shop",state="RolledBack"}', values: _ _ 2}
      - {series: 'moorline_namespace_objects{namespace="bank",state="Down"}', values: 3 3 3}
      - {series: 'moorline_namespace_objects{namespace="shop",state="Refused"}', values: 1x6}
    alert_rule_test:
      - {eval_time: 0m, alertname: MoorlineWorkloadDown}
      - eval_time: 2m
        alertname: MoorlineWorkloadDown
        exp_alerts:
          - exp_labels: {severity: critical, namespace: bank}
            exp_annotations:
              summary: 3 workloads in bank have no ready replica in any reachable cluster.
              runbook: docs/runbook.md#moorlineworkloaddown
      - eval_time: 6m
        alertname: MoorlineNotDelivered
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, state: Refused}
            exp_annotations:
              summary: 1 objects in shop are Refused.
              runbook: docs/runbook.md#moorlinenotdelivered
      - {eval_time: 1m, alertname: MoorlineRolloutFailed}
      - eval_time: 2m
        alertname: MoorlineRolloutFailed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, state: RolledBack}
            exp_annotations:
              summary: The staged edit of 2 objects is RolledBack.
              runbook: docs/runbook.md#moorlinerolloutfailed
