package refunds

allow if input.unit in {"USD", "EUR"}

deny contains $"only {money.format(input.facts.charge.left, input.unit)} is left on the charge" if input.amount > input.facts.charge.left

approvals contains {"group": "support-leads", "count": 1} if input.amount > 5000
