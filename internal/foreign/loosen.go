package foreign

import "slices"

// loosenTests mends the keywords that would refuse more because a part of them accepts more.
func (a *adapter) loosenTests() {
	a.spreadLooseness()
	// A node that is changed here has a loose part, so it has been marked already.
	for _, n := range a.nodes {
		if n.hasLoose("not") {
			a.drop(n, "not", n.schema["not"], "a part of it is not")
		}
		if n.hasLoose("if") {
			a.drop(n, "if", n.schema["if"], "a part of it is not")
		}
		if n.hasLoose("contains") && has(n.schema, "maxContains") {
			a.drop(n, "maxContains", n.schema["maxContains"], "a part of contains is not")
		}
		if n.hasLoose("oneOf") {
			a.allowOverlap(n)
		}
		// What these refuse depends on every keyword that applies to the same value.
		for _, keyword := range []string{"unevaluatedProperties", "unevaluatedItems"} {
			if n.loose && has(n.schema, keyword) && n.schema[keyword] != true {
				a.drop(n, keyword, n.schema[keyword], "a part beside it is not")
			}
		}
	}
}

// spreadLooseness marks each node that has a loose part, at any distance.
func (a *adapter) spreadLooseness() {
	marked := slices.DeleteFunc(slices.Clone(a.nodes), func(n *node) bool { return !n.loose })
	for i := 0; i < len(marked); i++ {
		for _, user := range marked[i].users {
			if !user.loose {
				user.loose = true
				marked = append(marked, user)
			}
		}
	}
}

func (n *node) hasLoose(keyword string) bool {
	return slices.ContainsFunc(n.parts[keyword], func(part *node) bool { return part.loose })
}

// allowOverlap turns oneOf into anyOf, since a value may now fit more than one branch.
func (a *adapter) allowOverlap(n *node) {
	if has(n.schema, "anyOf") {
		a.drop(n, "oneOf", n.schema["oneOf"], "a part of it is not")
		return
	}
	a.note(n, "oneOf", "became anyOf, because its branches may now overlap")
	rename(n.schema, "oneOf", "anyOf")
	rename(n.parts, "oneOf", "anyOf")
}
