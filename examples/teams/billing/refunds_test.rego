package refunds_test

import data.refunds

test_approval_begins_above_five_hundred if {
	count(refunds.approvals) == 0 with input as {"amount": 50000}
	count(refunds.approvals) == 1 with input as {"amount": 50001}
}
