# Ordinary Rego, which must draw no warning.
package idioms

import data.helpers
import data.lib.lists
import data.settings
import input.params

default allow := false

allow if count(problems) == 0

allow if {
	input.params.urgent
	input.amount > 0
	input.amount <= settings.most
	input.amount != 13
}

allow if input.proposer.groups[_] == "finance"

allow if input.proposer.groups[i] == "ops"

allow if {
	input.purpose
	startswith(input.purpose, "invoice")
}

allow if {
	every line in params.lines {
		line.cents > 0
		line.sku != ""
	}
	not settings.strict
	settings.stage == "prod"
	switched_on
}

allow if not params.to in settings.blocked

allow if settings.flags[params.to]

allow if tier == "gold"

allow if {
	memo := params.memo
	memo
}

allow if params.memo != null

allow if object.get(params, "urgent", false)

allow if not small with input.amount as 7

switched_on := true

default small := false

small if input.amount < 5

tier := "gold" if {
	input.amount > 100
} else := "silver" if {
	input.amount > 10
} else := "none"

limits.day := 5

limits.month := 50

owner := settings.flags[params.to]

sign(n) := "low" if n < 0

sign(n) := "high" if n >= 0

label("a") := 1

label("b") := 1

default fee(_) := 0

fee(amount) := 5 if amount > 100

size := "small" if input.amount < 5

size := "large" if input.amount >= 5

has_other_tag if {
	some tag in params.tags
	tag != "ok"
}

problems contains "currency" if params.currency in {"RUB", "AUD"}

problems contains "dollars" if input.unit == "USD"

problems contains "none" if params.to in settings.nobody

problems contains "unknown" if not owner

problems contains "id" if not uuid.parse(params.invoice)

problems contains "empty" if not max([line.cents | some line in params.lines])

by_sku[line.sku] := line.cents if some line in params.lines

deny contains problem if some problem in problems

deny contains message if data.checks[_].deny[message]

deny contains "amount" if not input.amount

deny contains "blocked" if lists.blocks(settings.blocked, helpers.used(params.to))

deny contains "tags" if params.tags[_] != "ok"

deny contains "twice" if {
	some i, j
	params.lines[i].sku == params.lines[j].sku
	i != j
}

deny contains "two" if {
	params.tags[_] == "a"
	params.tags[_] == "b"
}

deny contains "not both" if {
	not params.to == "a"
	not params.to == "b"
}

deny contains "apart" if {
	count([tag | some tag in params.tags; tag == "a"]) > 0
	count([tag | some tag in params.tags; tag == "b"]) == 0
}

deny contains message if {
	total := sum([line.cents | some line in params.lines])
	over := total > limits.day + limits.month + fee(total) + label("a")
	over
	has_other_tag
	by_sku.a
	message := sprintf("%s: %d of %.2f, %v %t %*d %q 100%%", [sign(total), total, input.amount, params.tags, over, total, 1, size])
}

deny contains "weekend" if time.weekday([time.parse_rfc3339_ns(input.now), "Europe/Paris"]) in {"Saturday", "Sunday"}

approvals contains {"group": "finance", "count": 1} if input.amount > money.minor("500.00", "EUR")

# Only expressions read these.
resource_of(payee) := $"payee/{payee}"

notice(text) := upper(text)

settled(record, id) if {
	record.ref == id
	record.status == "settled"
}

fixture := {"amount": 1}

test_small if small with input as fixture
