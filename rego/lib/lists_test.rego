package lib.lists_test

import data.lib.lists
import rego.v1

names := ["Acme ", 4711, "*@mail.example", "a?c*"]

test_entries_match_as_people_type_them if {
	every value in ["acme", " ACME", "4711", 4711, "first.last@mail.example", "a?c/d"] {
		lists.allows(names, value)
		lists.blocks(names, value)
	}
}

test_nothing_else_matches if {
	every value in ["acme2", "", "*", "x@mail.example.org", "abc"] {
		not lists.allows(names, value)
		not lists.blocks(names, value)
	}
}

test_what_cannot_be_read_is_blocked_and_not_allowed if {
	every bad in [[{"payees": names}, "acme"], ["acme", "acme"], [[["acme"]], "acme"], [names, null]] {
		not lists.allows(bad[0], bad[1])
		lists.blocks(bad[0], bad[1])
	}
}
