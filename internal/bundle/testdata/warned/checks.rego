package checks.size

deny contains "big" if input.amount > 5
