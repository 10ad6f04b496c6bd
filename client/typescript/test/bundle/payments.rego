package payments

allow := true

approvals contains {"group": "finance", "count": 1} if input.params.cents > 50000
