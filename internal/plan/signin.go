package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/identity"
)

// Guards reports whether an edit bears on who signs in as whom, on who must approve a change, on what
// an amount means, or on what a team may reach. No right and no replayed outcome need show those.
func Guards(edit string) bool {
	what, _, _ := strings.Cut(edit, " ")
	return what == "changes" || what == "issuer" || what == "alias" || what == "unit" || what == "team"
}

func aliases(b *bundle.Bundle) map[string]string {
	ids := map[string]string{}
	for id, p := range b.Principals {
		for _, alias := range p.Aliases {
			ids[alias] = id
		}
	}
	return ids
}

// issuerEdits gives each field a line of its own, so that a long value cannot push another out of an approver's sight.
func issuerEdits(active, candidate []identity.Issuer) (lines []string) {
	all := slices.Concat(active, candidate)
	before := issuerFields(active, all)
	after := issuerFields(candidate, all)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if after[name] == nil {
			lines = append(lines, "issuer "+name+" is removed")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		for _, field := range slices.Sorted(maps.Keys(after[name])) {
			switch old, next := before[name][field], after[name][field]; {
			case before[name] == nil && next != unset:
				lines = append(lines, fmt.Sprintf("issuer %s is added with %s %s", name, field, next))
			case before[name] != nil && old != next:
				lines = append(lines, fmt.Sprintf("issuer %s has %s %s, in place of %s", name, field, next, old))
			}
		}
	}
	return lines
}

const unset = `""`

func issuerFields(issuers, all []identity.Issuer) map[string]map[string]string {
	fields := map[string]map[string]string{}
	for _, i := range issuers {
		fields[i.Name] = map[string]string{
			"url": quoted(i.URL), "audience": quoted(i.Audience), "kind": quoted(string(i.Kind)),
			"subject": quoted(i.Subject), "prefix": quoted(i.Prefix), "domains": cmp.Or(listed(i.Domains), unset),
			"groups": quoted(i.Groups), "groups_valid": i.GroupsValid.String(),
			"delegations_valid": unset,
			"mcp_scopes":        cmp.Or(listed(i.MCPScopes), unset),
			"client_id":         quoted(i.ClientID), "client_secret": quoted(i.ClientSecret), "scopes": cmp.Or(listed(i.Scopes), unset),
		}
		if i.DelegationsValid != 0 {
			fields[i.Name]["delegations_valid"] = i.DelegationsValid.String()
		}
		// Both sides of a comparison need the same fields, so each claim that either requires is one.
		for _, other := range all {
			for claim := range other.Require {
				fields[i.Name]["require."+claim] = cmp.Or(listed(i.Require[claim]), unset)
			}
		}
	}
	return fields
}
