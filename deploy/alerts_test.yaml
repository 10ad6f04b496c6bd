rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'remit_ledger_up{instance="a"}', values: 1 1 1 0 0 0 0}
      - {series: 'remit_ledger_up{instance="b"}', values: 0 0 0 0 0 0 0}
      - {series: 'remit_budget_used{instance="a", grant="pay", budget="EUR/day"}', values: 90 91}
      - {series: 'remit_budget_limit{instance="a", grant="pay", budget="EUR/day"}', values: 100 100}
    alert_rule_test:
      - {eval_time: 2m, alertname: RemitDown}
      - eval_time: 6m
        alertname: RemitDown
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: No replica is up and reaches the database.}
      - {eval_time: 0m, alertname: RemitBudgetNearlySpent}
      - eval_time: 1m
        alertname: RemitBudgetNearlySpent
        exp_alerts:
          - exp_labels: {severity: ticket, grant: pay, budget: EUR/day}
            exp_annotations: {summary: Grant pay has used 90% of its budget EUR/day.}
  - interval: 1m
    input_series:
      - {series: 'remit_oldest_unknown_seconds{instance="a"}', values: "0"}
      - {series: 'remit_oldest_unknown_seconds{instance="a", team="billing"}', values: "901"}
      - {series: 'remit_oldest_unknown_seconds{instance="a", team="payroll"}', values: "0"}
    alert_rule_test:
      - eval_time: 0m
        alertname: RemitUnknownTooLong
        exp_alerts:
          - exp_labels: {severity: ticket, team: billing}
            exp_annotations: {summary: An intent has been UNKNOWN for 15 minutes. Check its target and its readback.}
