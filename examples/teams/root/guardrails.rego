# These rules bind every action of every team.
package remit

deny contains "no team may pay a sanctioned party" if object.get(input.params, "to", "") in data.sanctioned

approvals contains {"group": "treasury", "count": 1} if input.amount > 1000000
