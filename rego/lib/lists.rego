# Allow and block lists, usually data files. Case and the spaces around an entry do not count, a number
# is the same as its digits, and * stands for any run of characters:
#
#	deny contains "payee is not known" if not lists.allows(data.known_payees, input.params.to)
#	deny contains "payee is blocked" if lists.blocks(data.blocked_payees, input.params.to)
package lib.lists

import rego.v1

# A list or a value that cannot be read allows nothing.
allows(list, value) if {
	readable(list, value)
	listed(list, value)
}

# A list or a value that cannot be read blocks everything.
blocks(list, value) if not readable(list, value)

blocks(list, value) if listed(list, value)

readable(list, value) if {
	type_name(value) in {"string", "number"}
	index(list).readable
}

listed(list, value) if index(list).entries[normal(value)]

listed(list, value) if {
	some pattern in index(list).patterns
	glob.match(pattern, null, normal(value))
}

# This depends on the list alone, so Remit works it out for a long one when the bundle loads.
index(list) := {"readable": true, "entries": entries, "patterns": patterns} if {
	type_name(list) in {"array", "set"}
	every entry in list {
		type_name(entry) in {"string", "number"}
	}
	entries := {normal(entry) | some entry in list}
	patterns := [pattern_for(entry) | some entry in entries; contains(entry, "*")]
} else := {"readable": false}

pattern_for(entry) := concat("*", [glob.quote_meta(part) | some part in split(entry, "*")])

normal(value) := lower(trim_space(sprintf("%v", [value])))
