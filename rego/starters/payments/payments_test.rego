package payments_test

import data.payments

pay(to, cents) := {"amount": cents, "unit": "EUR", "params": {"from": "ops", "to": to, "cents": cents}}

test_up_to_500_euros_needs_no_approval if {
	payments.allow with input as pay("acme", 50000)
	payments.deny == set() with input as pay("acme", 50000) with data.blocked_payees as ["mallory"]
	payments.approvals == set() with input as pay("acme", 50000)
}

test_more_needs_two_approvers if {
	{"group": "finance", "count": 2} in payments.approvals with input as pay("acme", 50001)
}

test_more_than_10000_euros_is_never_allowed if {
	not payments.allow with input as pay("acme", 1000001)
}

test_a_listed_payee_is_denied if {
	"payee is blocked" in payments.deny with input as pay("mallory", 100) with data.blocked_payees as ["mallory"]
}

test_an_account_cannot_pay_itself if {
	"an account cannot pay itself" in payments.deny with input as pay("ops", 100)
}
