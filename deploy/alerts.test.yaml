rule_files: [chart/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'moorline_leader{pod="a"}', values: 1x10 0x20}
      - {series: 'moorline_leader{pod="b"}', values: 0x31}
      - {series: 'moorline_oldest_age_seconds{state="Held"}', values: 0+120x30}
      - {series: 'moorline_oldest_age_seconds{state="Kept"}', values: 9000+60x30}
    alert_rule_test:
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
