groups:
  - name: moorline
    rules:
      - alert: MoorlineNoLeader
        expr: absent(moorline_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No Moorline controller holds the Lease, so deletions stay held."
          runbook: docs/operations.md#moorlinenoleader
      - alert: MoorlineWebhookDown
        expr: absent(moorline_certificate_expiry_timestamp_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No Moorline webhook is serving, so new policies are not protected."
          runbook: docs/operations.md#moorlinewebhookdown
      - alert: MoorlineWebhookCutOff
        expr: min(moorline_webhook_cache_current) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A Moorline webhook cannot read from Karmada, and answers from what it last saw."
          runbook: docs/operations.md#moorlinewebhookcutoff
      - alert: MoorlineCertificateExpiring
        expr: min by (certificate) (moorline_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Moorline's {{ $labels.certificate }} certificate expires within a week."
          runbook: docs/operations.md#moorlinecertificateexpiring
      - alert: MoorlineAdmissionSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(moorline_admission_seconds_bucket{hook="mutate"}[10m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Moorline's mutating webhook is slowing Karmada's writes."
          runbook: docs/operations.md#moorlineadmissionslow
      - alert: MoorlineWritesFailing
        expr: sum(rate(moorline_writes_total{result="error"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The API server keeps refusing writes of Moorline's controller."
          runbook: docs/operations.md#moorlinewritesfailing
      - alert: MoorlineStuck
        expr: max by (state) (moorline_oldest_age_seconds{state=~"Held|Paused|Leaving"}) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Something has been {{ $labels.state }} for over 30 minutes."
          runbook: docs/operations.md#moorlinestuck
      - alert: MoorlineOverBudget
        expr: sum(moorline_objects{state="OverBudget"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "More withdrawals are due than withdraw-budget allows."
          runbook: docs/operations.md#moorlineoverbudget
      - alert: MoorlineNeedsAttention
        expr: sum by (state) (moorline_objects{state=~"Frozen|Invalid|NotCopied"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} objects have been {{ $labels.state }} for an hour."
          runbook: docs/operations.md#moorlineneedsattention
      - alert: MoorlineMoveStalled
        expr: sum(moorline_objects{state="Stalled"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A move is past its move-timeout, and the old replicas still serve."
          runbook: docs/operations.md#moorlinemovestalled
      - alert: MoorlineRolloutFailed
        expr: sum by (state) (moorline_objects{state=~"RolledBack|Failed"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "The staged edit of {{ $value }} objects is {{ $labels.state }}."
          runbook: docs/operations.md#moorlinerolloutfailed
      - alert: MoorlineMovesRolledBack
        expr: sum(increase(moorline_actions_total{action="MoveRolledBack"}[1h])) > 2
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Several moves were rolled back within an hour."
          runbook: docs/operations.md#moorlinemovesrolledback
