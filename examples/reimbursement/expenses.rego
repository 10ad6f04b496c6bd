package expenses

allow := true

approvals contains {"group": "finance", "count": 1}

# Policy sees each slot with the age of the oldest thing that it is built on.
deny contains "a large claim needs an amount from the last day" if {
	input.amount > 50000
	input.evidence.amount.age_seconds > 86400
}
