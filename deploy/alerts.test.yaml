rule_files: [chart/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'moorline_leader{pod="a"}', values: 1x10 0x20}
      - {series: 'moorline_leader{pod="b"}', values: 0x31}
      - {series: 'moorline_oldest_age_seconds{state="Held"}', values: 0+120x30}
      - {series: 'moorline_oldest_age_seconds{state="Kept"}', values: 9000+60x30}
      - {series: 'moorline_objects{state="Stalled"}', values: 0x10 1x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: MoorlineMoveStalled}
      - eval_time: 13m
        alertname: MoorlineMoveStalled
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A move is past its move-timeout, and the old replicas still serve.
              runbook: docs/operations.md#moorlinemovestalled
      - {eval_time: 10m, alertname: MoorlineNoLeader}
      - eval_time: 20m
        alertname: MoorlineNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Moorline controller holds the Lease, so deletions stay held.
              runbook: docs/operations.md#moorlinenoleader
      - {eval_time: 15m, alertname: MoorlineStuck}
      - eval_time: 25m
        alertname: MoorlineStuck
        exp_alerts:
          - exp_labels: {severity: warning, state: Held}
            exp_annotations:
              summary: Something has been Held for over 30 minutes.
              runbook: docs/operations.md#moorlinestuck
  - interval: 1m
    input_series:
      - {series: 'moorline_objects{state="RolledBack"}', values: 0 0 2}
    alert_rule_test:
      - {eval_time: 1m, alertname: MoorlineRolloutFailed}
      - eval_time: 2m
        alertname: MoorlineRolloutFailed
        exp_alerts:
          - exp_labels: {severity: warning, state: RolledBack}
            exp_annotations:
              summary: The staged edit of 2 objects is RolledBack.
              runbook: docs/operations.md#moorlinerolloutfailed
