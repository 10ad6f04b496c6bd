package support

allow := true

approvals contains {"group": "support-leads", "count": 1}
