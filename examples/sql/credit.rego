package shop.credit

allow if input.amount <= 20000

approvals contains {"group": "support-leads", "count": 1} if input.amount > 2500
