# Approvals that grow with the amount. A tier is {"above": AMOUNT, "group": NAME, "count": NUMBER}, and may
# have reason, signed and fallback:
#
#	approvals contains need if some need in tiers.required(input.amount, data.tiers)
package lib.tiers

import rego.v1

# What each tier that the amount is above asks for. A tier or an amount that cannot be read gives a
# member that Remit refuses, so that a slip in the table stops the intent instead of waving it through.
required(amount, table) := {object.remove(tier, ["above"]) |
	some tier in table
	amount > tier.above
} if {
	is_number(amount)
	is_array(table)
	every tier in table {
		object.keys(tier) - {"reason", "signed", "fallback"} == {"above", "group", "count"}
		is_number(tier.above)
	}
} else := {"lib.tiers needs a number, and a list of tiers that each have above, group and count"}
