package remit_test

import data.remit

test_a_sanctioned_party_is_denied if {
	count(remit.deny) == 1 with input as {"params": {"to": "shell-holdings"}}
	count(remit.deny) == 0 with input as {"params": {"to": "acme"}}
	count(remit.deny) == 1 with input as {"amount": 1, "params": {"payee": "shell-holdings"}}
	count(remit.deny) == 1 with input as {"amount": 1, "params": {"to": ["shell-holdings"]}}
	count(remit.deny) == 0 with input as {"params": {"ticket": "7"}}
}

test_the_treasury_approves_above_ten_thousand if {
	count(remit.approvals) == 0 with input as {"amount": 1000000}
	remit.approvals == {{"group": "treasury", "count": 1}} with input as {"amount": 1000001}
}
