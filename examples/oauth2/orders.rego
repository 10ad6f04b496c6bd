package orders

allow := true

approvals contains {"group": "purchasing", "count": 1} if input.params.quantity > 10
