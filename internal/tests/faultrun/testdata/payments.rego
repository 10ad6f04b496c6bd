package payments

allow := true

deny contains "payee is blocked" if input.params.to == "blocked"

approvals contains {"group": "finance", "count": 2} if input.params.cents > 50000
