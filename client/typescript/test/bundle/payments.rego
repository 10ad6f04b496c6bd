package payments

allow := true

deny contains "payee is blocked" if input.params.to == "blocked"

approvals contains {"group": "finance", "count": 1} if input.params.cents > 50000
