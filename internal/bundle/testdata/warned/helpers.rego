package helpers

used(text) := lower(text)

spare(text) := upper(text)

spare_limit := 5

is_human if input.proposer.kind == "human"

violations contains "big" if input.amount > 5 # warns: nothing reads violations
