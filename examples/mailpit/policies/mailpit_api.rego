package mailpit_api

# A call needs a person's approval unless its action is listed here.
unattended := set()

allow := true

approvals contains {"group": "approvers", "count": 1} if not input.action in unattended
