package credit

allow := true

approvals contains {"group": "credit-officers", "count": 1}
