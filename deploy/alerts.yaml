# Every replica reports the same figures from the ledger, so the rules take their maximum.
# An alert about one team has the label team, to route it by. The root's have none.
groups:
  - name: remit
    rules:
      - alert: RemitDown
        expr: absent(remit_ledger_up) or max(remit_ledger_up) == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: No replica is up and reaches the database.}
      - alert: RemitBreakOpen
        expr: max by (team) (remit_breaks_open) > 0
        labels: {severity: page}
        annotations: {summary: "Remit disagrees with a target or with its own log. Run `remit breaks`."}
      - alert: RemitEscalated
        expr: max by (team) (remit_intents_open{state="ESCALATED"}) > 0
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "An outcome needs a person. Run `remit list --state escalated`."}
      - alert: RemitUnknownTooLong
        expr: max by (team) (remit_oldest_unknown_seconds) > 900
        labels: {severity: ticket}
        annotations: {summary: An intent has been UNKNOWN for 15 minutes. Check its target and its readback.}
      - alert: RemitLogBehind
        expr: max(remit_log_lag_seconds) > 60
        for: 2m
        labels: {severity: page}
        annotations: {summary: Receipts are not being sealed. The replicas' logs say why.}
      - alert: RemitTamperSearchStalled
        expr: min(remit_tamper_search_age_seconds{rows="recent"}) > 300 or min(remit_tamper_search_age_seconds{rows="all"}) > 2 * 86400
        labels: {severity: page}
        annotations: {summary: "Nothing is holding the tables to the log. The replicas' logs say why; a database from release 1 needs `remit adopt`."}
      - alert: RemitWitnessBehind
        expr: max by (witness) (remit_unwitnessed_receipts > 0 and resets(remit_unwitnessed_receipts[15m]) == 0)
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "The witness {{ $labels.witness }} has not caught up with the log. `remit checkpoint` says why."}
      - alert: RemitPolicyErrors
        expr: sum by (team, action) (increase(remit_policy_errors_total[10m])) > 0
        labels: {severity: ticket}
        annotations: {summary: "The policy of {{ $labels.action }} cannot be evaluated, so its intents are denied or held."}
      - alert: RemitReconcileFails
        expr: sum by (team, action) (increase(remit_reconcile_errors_total[1h])) > 0
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.action }} could not be compared with its target, so a break may be missed. `remit reconcile` says why."}
      - alert: RemitBudgetNearlySpent
        expr: max by (team, grant, budget) (remit_budget_used / (remit_budget_limit > 0)) > 0.9
        labels: {severity: ticket}
        annotations: {summary: "Grant {{ $labels.grant }} has used 90% of its budget {{ $labels.budget }}."}
