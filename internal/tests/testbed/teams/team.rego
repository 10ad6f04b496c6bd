package payments

allow := true

approvals contains {"group": "TEAM-approvers", "count": 1} if input.amount > 50000
