# Allow and block lists, usually data files. Case and the spaces around an entry do not count, a number
# is the same as its digits, and * stands for any run of characters:
#
#	deny contains "payee is not known" if not lists.allows(data.known_payees, input.params.to)
#	deny contains "payee is blocked" if lists.blocks(data.blocked_payees, input.params.to)
package lib.lists

# A list or a value that cannot be read allows nothing.
allows(list, value) if {
	readable(list, value)
	listed(list, value)
}

# A list or a value that cannot be read blocks everything.
blocks(list, value) if not readable(list, value)

blocks(list, value) if listed(list, value)

readable(list, value) if {
	type_name(list) in {"array", "set"}
	type_name(value) in {"string", "number"}
	every entry in list {
		type_name(entry) in {"string", "number"}
	}
}

listed(list, value) if {
	wanted := normal(value)
	some entry in list
	matches(normal(entry), wanted)
}

matches(entry, value) if entry == value

matches(entry, value) if {
	contains(entry, "*")
	glob.match(concat("*", [glob.quote_meta(part) | some part in split(entry, "*")]), null, value)
}

normal(value) := lower(trim_space(sprintf("%v", [value])))
