package mistakes.limits

deny contains "big" if input.amount > 5 # warns: not a part of the policy mistakes
