package lib.tiers_test

import data.lib.tiers
import rego.v1

table := [{"above": 100, "group": "leads", "count": 1}, {"above": 1000, "group": "finance", "count": 2}]

test_a_tier_begins_above_its_amount if {
	tiers.required(100, table) == set()
	tiers.required(101, table) == {{"group": "leads", "count": 1}}
}

test_tiers_add_up if count(tiers.required(1001, table)) == 2

test_a_tier_passes_on_its_terms if {
	need := {"group": "finance", "count": 1, "reason": "large", "fallback": {"group": "board", "after": "4h"}}
	tiers.required(2, [object.union(need, {"above": 1})]) == {need}
}

test_what_cannot_be_read_gives_a_refusal if {
	every bad in [[null, table], [5, table[0]], [5, [{"abov": 1, "group": "a", "count": 1}]], [5, [{"above": "1", "group": "a", "count": 1}]]] {
		some member in tiers.required(bad[0], bad[1])
		is_string(member)
	}
}
