# These rules bind every action of every team.
package remit

payee := object.get(input.params, "to", null)

deny contains "no team may pay a sanctioned party" if payee in data.sanctioned

# Without this rule, a team would pass the one above by calling the param something else.
deny contains "an action that has an amount must name its payee in the param to" if {
	is_number(input.amount)
	not is_string(payee)
}

approvals contains {"group": "treasury", "count": 1} if input.amount > 1000000
