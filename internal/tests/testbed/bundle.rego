package payments

allow if input.params.cents <= 1000000

deny contains "payee is blocked" if input.params.to == "blocked"

approvals contains {"group": "finance", "count": 2} if input.params.cents > 50000
