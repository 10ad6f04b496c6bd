package open

allow := true

# Release 1 made 52 of this, and so allowed it.
deny contains "53 cents" if floor(to_number(input.params.price) * 100) == 53
