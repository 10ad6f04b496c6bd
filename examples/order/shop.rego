package shop

allow := true

approvals contains {"group": "finance", "count": 1, "reason": "a charge of over EUR 500"} if {
	input.action == "shop.charge"
	input.amount > 50000
}

deny contains "the charge does not cover the postage" if {
	input.action == "shop.ship"
	input.requires.paid.amount < 500
}
