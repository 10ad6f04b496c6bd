package payments_test

import data.payments

payment(to, cents) := {"params": {"invoice": "inv-1", "from": "ops", "to": to, "cents": cents}}

test_a_small_payment_needs_nobody if {
	small := payment("acme", 50000)
	payments.allow with input as small
	count(payments.deny) == 0 with input as small
	count(payments.approvals) == 0 with input as small
}

test_a_large_payment_needs_two_from_finance if {
	payments.approvals == {{"group": "finance", "count": 2}} with input as payment("acme", 50001)
}

test_the_ceiling_is_one_million if {
	payments.allow with input as payment("acme", 1000000)
	not payments.allow with input as payment("acme", 1000001)
}

test_a_blocked_payee_is_denied if {
	payments.deny == {"payee is blocked"} with input as payment("blocked", 1)
}
