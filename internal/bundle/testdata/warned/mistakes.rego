package mistakes

import data.lib.hours
import data.settings

# Rules that nothing reads.
violation contains "too much" if input.amount > 5 # warns: nothing reads violation
warn contains "large" if input.amount > 5 # warns: nothing reads warn
deny_big contains "big" if is_big # warns: nothing reads deny_big
checks.deny contains "big" if input.amount > 5 # warns: nothing reads checks.deny
is_big if input.amount > 5
only_tested(payee) if payee == "shady" # warns: nothing reads only_tested
test_only_tested if only_tested("shady")
forgotten_limit := 500 # warns: nothing reads forgotten_limit

# Values that are true whatever they hold.
allow if {input.params.to: "acme"} # warns: these braces make an object
allow if {"to": "acme"} # warns: these braces make an object
allow if [input.amount < 5] # warns: always there and never false
allow if "input.amount < 5" # warns: always there and never false
allow if input.purpose # warns: input.purpose is always there
allow if count(input.params.tags) # warns: the result of count
allow if indexof(input.params.to, "acme") # warns: the result of indexof
allow if input.amount - 5 # warns: the result of -
allow if object.get(input.params, "memo", "") # warns: the result of object.get
allow if settings.enabled # warns: data.settings.enabled is always there
allow if known_payees # warns: known_payees is always there
allow if verdict # warns: verdict is always there
allow if data.idioms.limits # warns: never false
deny contains "a" if not input.purpose # warns: input.purpose is always there
deny contains "a" if not input.proposer.groups # warns: test its count
deny contains "a" if not known_payees # warns: known_payees
deny contains "a" if not matching(input.params.to) # warns: the result of matching
deny contains "a" if not listed # warns: listed is always there
deny contains "a" if false # warns: the constant false
known_payees contains payee if some payee in input.params.tags
matching(payee) := {tag | some tag in input.params.tags; tag == payee}
listed := [tag | some tag in input.params.tags]
default verdict := "no"
verdict if input.amount < 5

# Assignments that read like tests.
allow if input.params.to = acme # warns: acme is neither a rule
allow if settings.flags[payee] # warns: payee is neither a rule
allow if {
	small := input.amount < 5 # warns: nothing reads small
}

# Comparisons whose result is fixed.
allow if "input.params.to" != "shady" # warns: both sides
allow if input.params.to == input.params.to # warns: compared with itself
allow if count(input.params.tags) >= 0 # warns: never below 0
allow if input.params.to != settings.blocked[_] # warns: != in a loop
allow if {
	some payee in settings.blocked
	input.params.to != payee # warns: != in a loop
}
deny contains "b" if input.amount > settings.quoted_most # warns: compares their types
deny contains "b" if time.parse_rfc3339_ns(input.now) > "2030-01-01" # warns: compares their types
deny contains "b" if input.params.currency == "usd" # warns: did you mean "USD"?
deny contains "b" if input.unit == "eur" # warns: did you mean "EUR"?
deny contains "b" if input.proposer.kind == "Agent" # warns: did you mean "agent"?
deny contains "b" if input.action in {"mistakn", "idiomatic"} # warns: did you mean "mistaken"?
deny contains "b" if "gift" in input.params.to # warns: has no members
deny contains "b" if input.params.to in settings.accounts # warns: each member is a number
deny contains "b" if input.params.to in settings.flags # warns: object.keys
deny contains "b" if settings.blocked[input.params.to] # warns: keys are positions
allow if input.params.memo == null # warns: never null
deny contains "b" if {
	input.params.to == "shady"
	input.params.to == "evil" # warns: input.params.to cannot pass both
}
deny contains "b" if {
	[hour, _, _] := time.clock(time.parse_rfc3339_ns(input.now))
	hour < 9
	17 <= hour # warns: hour cannot pass both
}

deny contains "b" if startswith("sh", input.params.to) # warns: change the order
deny contains "b" if regex.match(input.params.to, "^sh") # warns: the pattern first
deny contains "b" if lower(input.params.to) == "EVIL" # warns: never "EVIL"
deny contains "b" if upper(input.params.to) in settings.blocked # warns: in upper case too
deny contains "b" if abs(input.amount) > 5
abs(_) := 0 # warns: replaces the builtin abs

# Definitions that undo each other.
allow if { trusted; lenient; open; elsewhere; fallen; within(1, 2) }
default trusted := true
trusted if input.params.to == "acme" # warns: trusted is true whether or not
lenient := true
lenient if input.amount < 5 # warns: lenient is true whether or not
default open := false
open := true # warns: its default never applies
elsewhere if input.params.to != "shady"
elsewhere if input.params.to != "evil" # warns: refuse nothing
fallen if { # warns: fallen is true whether or not
	input.amount < 5
} else := true
within(amount, most) if amount < most
within(most, amount) if amount == most # warns: in the other order

# Calls that are sure to fail.
deny contains sprintf("%s and %s", [input.params.to]) if input.amount > 5 # warns: more verbs
deny contains sprintf("too much", [input.amount]) if input.amount > 5 # warns: fewer verbs
deny contains sprintf("%d", [1.5]) if input.amount > 5 # warns: does not fit
deny contains "c" if time.weekday([0, "Local"]) == "Sunday" # warns: depends on the machine
deny contains "c" if time.date([time.parse_rfc3339_ns(input.now), zone])[0] > 2030 # warns: "Mars/Olympus" is not a time zone
deny contains "c" if not hours.within(input.now, settings.hours) # warns: "Europe/Berln"
deny contains "c" if input.amount > money.minor("5", "credits") # warns: not a currency
zone := "Mars/Olympus"
