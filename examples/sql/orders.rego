package shop.orders

# The grant and the row count are the only limits.
allow := true
