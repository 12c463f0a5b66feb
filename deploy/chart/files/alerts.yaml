groups:
  - name: moorline
    rules:
      - alert: MoorlineNoLeader
        expr: absent(moorline_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No Moorline controller holds the Lease, so deletions stay held."
          runbook: docs/runbook.md#moorlinenoleader
      - alert: MoorlineWebhookDown
        expr: absent(moorline_certificate_expiry_timestamp_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No Moorline webhook is serving, so new policies are not protected."
          runbook: docs/runbook.md#moorlinewebhookdown
      - alert: MoorlineWebhookCutOff
        expr: min(moorline_webhook_cache_current) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A Moorline webhook cannot read from Karmada, and answers from what it last saw."
          runbook: docs/runbook.md#moorlinewebhookcutoff
      - alert: MoorlineCertificateExpiring
        expr: min by (certificate) (moorline_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Moorline's {{ $labels.certificate }} certificate expires within a week."
          runbook: docs/runbook.md#moorlinecertificateexpiring
      - alert: MoorlineAdmissionSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(moorline_admission_seconds_bucket{hook="mutate"}[10m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Moorline's mutating webhook is slowing Karmada's writes."
          runbook: docs/runbook.md#moorlineadmissionslow
      - alert: MoorlineWritesFailing
        expr: sum(rate(moorline_writes_total{result="error"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The API server keeps refusing writes of Moorline's controller."
          runbook: docs/runbook.md#moorlinewritesfailing
      - alert: MoorlineStuck
        expr: max by (state) (moorline_oldest_age_seconds{state=~"Held|Paused|Leaving"}) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Something has been {{ $labels.state }} for over 30 minutes."
          runbook: docs/runbook.md#moorlinestuck
      - alert: MoorlineWorkloadDown
        expr: sum by (namespace) (moorline_namespace_objects{state="Down"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} workloads in {{ $labels.namespace }} have no ready replica in any reachable cluster."
          runbook: docs/runbook.md#moorlineworkloaddown
      - alert: MoorlineNotDelivered
        expr: sum by (namespace, state) (moorline_namespace_objects{state=~"Refused|Unscheduled"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} objects in {{ $labels.namespace }} are {{ $labels.state }}."
          runbook: docs/runbook.md#moorlinenotdelivered
      - alert: MoorlineOverBudget
        expr: sum by (namespace) (moorline_namespace_objects{state="OverBudget"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "More withdrawals are due than withdraw-budget allows."
          runbook: docs/runbook.md#moorlineoverbudget
      - alert: MoorlineNeedsAttention
        expr: sum by (namespace, state) (moorline_namespace_objects{state=~"Frozen|Invalid"}) > 0 or sum by (state) (moorline_objects{state="NotCopied"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} objects have been {{ $labels.state }} for an hour."
          runbook: docs/runbook.md#moorlineneedsattention
      - alert: MoorlineMoveStalled
        expr: sum by (namespace) (moorline_namespace_objects{state="Stalled"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A move is past its move-timeout, and the old replicas still serve."
          runbook: docs/runbook.md#moorlinemovestalled
      - alert: MoorlineRolloutFailed
        expr: sum by (namespace, state) (moorline_namespace_objects{state=~"RolledBack|Failed"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "The staged edit of {{ $value }} objects is {{ $labels.state }}."
          runbook: docs/runbook.md#moorlinerolloutfailed
      - alert: MoorlineMovesRolledBack
        expr: sum(increase(moorline_actions_total{action="MoveRolledBack"}[1h])) > 2
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Several moves were rolled back within an hour."
          runbook: docs/runbook.md#moorlinemovesrolledback
