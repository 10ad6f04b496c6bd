# Rego reads this list as data.blocked_payees.
- blocked
