package refunds

allow if input.params.cents <= 50000
