package payroll

allow := true

approvals contains {"group": "finance", "count": 1, "reason": "every salary is approved"}
