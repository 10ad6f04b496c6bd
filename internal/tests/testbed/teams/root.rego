package remit

deny contains "no team may pay a sanctioned party" if object.get(input.params, "to", "") in data.sanctioned

approvals contains {"group": "security", "count": 1} if input.amount > 500000
