package plan

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/money"
	"github.com/remit/remit/internal/topology"
)

// Outline is how two bundles differ in what they declare.
type Outline struct {
	// Edits says in words which declarations and files differ. Those that Guards reports come first.
	Edits  []string      `json:"edits,omitempty"`
	Rights []RightChange `json:"rights,omitempty"`
	// Omitted counts the edits and rights that Cut left out.
	Omitted int `json:"omitted,omitempty"`
}

// RightChange is what one principal gains, loses or has on other terms under one grant.
type RightChange struct {
	Principal string            `json:"principal"`
	Rights    []authority.Right `json:"rights"`
	Grant     string            `json:"grant"`
	// Before is empty for a gain, and After for a loss.
	Before Terms `json:"before,omitempty"`
	After  Terms `json:"after,omitempty"`
}

// Terms are a grant's limits in words, one each.
type Terms []string

func (t Terms) String() string { return strings.Join(t, "; ") }

// Cut keeps at most so many edits and so many rights.
func (o Outline) Cut(most int) Outline {
	o.Omitted += max(0, len(o.Edits)-most) + max(0, len(o.Rights)-most)
	o.Edits = o.Edits[:min(len(o.Edits), most)]
	o.Rights = o.Rights[:min(len(o.Rights), most)]
	return o
}

// Outline compares the bundles under the delegations and revocations that have been fed so far.
func (r *Replay) Outline(now time.Time) Outline {
	return Outline{Edits: edits(r.config.Active, r.config.Candidate), Rights: rightChanges(r.worlds[0].holdings(now), r.worlds[1].holdings(now))}
}

func edits(active, candidate *bundle.Bundle) []string {
	var rule []string
	if before, after := active.Changes.String(), candidate.Changes.String(); before != after {
		rule = []string{fmt.Sprintf("changes need %s, in place of %s", after, before)}
	}
	return slices.Concat(rule, issuerEdits(active.Issuers, candidate.Issuers), unitEdits(active.Units, candidate.Units),
		compare("alias", aliases(active), aliases(candidate), same, func(id string) string { return "it signs in " + id }),
		teamEdits(active.Teams, candidate.Teams),
		compare("principal", active.Principals, candidate.Principals, same, describePrincipal),
		compare("target", active.Targets, candidate.Targets, same, nil),
		compare("action", active.Actions, candidate.Actions, func(a *action.Action) action.Spec { return a.Spec }, nil),
		compare("webhook", active.Notify, candidate.Notify, same, nil),
		compare("witness", active.Witnesses, candidate.Witnesses, same, nil),
		compare("topology", active.Topologies, candidate.Topologies, func(t *bundle.Topology) topology.Topology { return t.Declared }, nil),
		compare("artefact", active.Artefacts, candidate.Artefacts, same, nil),
		compare("file", active.Files, candidate.Files, same, nil))
}

func same[T any](value T) T { return value }

// compare words the names that were added, removed or changed. describe may be nil.
func compare[T, Declared any](what string, before, after map[string]T, declared func(T) Declared, describe func(T) string) (lines []string) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		old, had := before[name]
		next, has := after[name]
		verb := "changes"
		switch {
		case !had:
			verb = "is added"
		case !has:
			verb = "is removed"
		case reflect.DeepEqual(declared(old), declared(next)):
			continue
		}
		if has && describe != nil {
			verb += ": " + describe(next)
		}
		lines = append(lines, what+" "+quoted(name)+" "+verb)
	}
	return lines
}

func describePrincipal(p authority.Principal) string {
	text := fmt.Sprintf("%s, in %s", p.Kind, cmp.Or(strings.Join(p.Groups, ", "), "no group"))
	if len(p.Aliases) > 0 {
		text += ", also known as " + listed(p.Aliases)
	}
	return text
}

type holding struct {
	principal, grant string
	right            authority.Right
}

// holdings gives the terms of each right that a live grant gives. A group that the bundle names nobody
// in, or that an issuer can add to, stands for its members.
func (w *world) holdings(now time.Time) map[holding]Terms {
	held := map[holding]Terms{}
	hasIssuers := len(w.bundle.Declared().Issuers) > 0
	for _, grant := range w.graph.LiveGrants(now) {
		holders := grant.Members
		terms := describeTerms(grant.Grant, w.bundle.Units)
		if len(holders) == 0 || hasIssuers {
			holders = append(holders, grant.To)
		}
		for _, principal := range holders {
			for _, right := range grant.Rights {
				held[holding{principal, grant.Name, right}] = terms
			}
		}
	}
	return held
}

func describeTerms(g authority.Grant, units money.Units) Terms {
	var parts Terms
	list := func(label string, items []string) {
		if len(items) > 0 {
			parts = append(parts, label+listed(items))
		}
	}
	list("within the teams ", g.Teams)
	list("", g.Actions)
	list("on ", g.Resources)
	list("for ", g.Purposes)
	for _, unit := range slices.Sorted(maps.Keys(g.MaxAmount)) {
		parts = append(parts, "at most "+units.Format(g.MaxAmount[unit], unit))
	}
	for _, budget := range g.Budgets {
		parts = append(parts, describeBudget(budget, units))
	}
	if !g.Expires.IsZero() {
		parts = append(parts, "until "+g.Expires.UTC().Format(time.RFC3339))
	}
	if slices.Contains(g.Rights, authority.Delegate) {
		parts = append(parts, fmt.Sprintf("depth %d", g.Depth))
	}
	if len(parts) == 0 {
		return Terms{"no limits"}
	}
	return parts
}

func listed(items []string) string {
	sorted := slices.Sorted(slices.Values(items))
	for i, item := range sorted {
		sorted[i] = quoted(item)
	}
	return strings.Join(sorted, ", ")
}

// quoted keeps a bundle's text from passing for the words around it.
func quoted(text string) string {
	if text == "" || strings.ContainsAny(text, `,;"'() `) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

func describeBudget(b authority.Budget, units money.Units) string {
	text := b.Describe(units)
	if b.Zone != "" {
		text += " in " + b.Zone
	}
	if b.Each != "" {
		text += " for each " + string(b.Each)
	}
	if b.Over != nil {
		text += fmt.Sprintf(", then with %d of %s", b.Over.Count, b.Over.Group)
	}
	return text
}

func rightChanges(before, after map[holding]Terms) []RightChange {
	rows := map[[4]string]RightChange{}
	for _, side := range []map[holding]Terms{before, after} {
		for h := range side {
			if slices.Equal(before[h], after[h]) {
				continue
			}
			row := [4]string{h.principal, h.grant, before[h].String(), after[h].String()}
			rows[row] = RightChange{Principal: h.principal, Grant: h.grant, Before: before[h], After: after[h], Rights: append(rows[row].Rights, h.right)}
		}
	}
	var changes []RightChange
	for _, row := range slices.SortedFunc(maps.Keys(rows), func(a, b [4]string) int { return slices.Compare(a[:], b[:]) }) {
		change := rows[row]
		change.Rights = slices.DeleteFunc(slices.Clone(authority.Rights), func(r authority.Right) bool { return !slices.Contains(change.Rights, r) })
		changes = append(changes, change)
	}
	return changes
}
