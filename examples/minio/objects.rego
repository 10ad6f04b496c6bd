package objects

allow := true

approvals contains {"group": "archivists", "count": 1} if input.action == "object.delete"
