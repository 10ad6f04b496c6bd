package refunds

allow := true

approvals contains {"group": "billing-approvers", "count": 1} if input.amount > 50000
