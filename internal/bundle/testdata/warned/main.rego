package main

too_big if input.amount > 5 # warns: nothing reads too_big
