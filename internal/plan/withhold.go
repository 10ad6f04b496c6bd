package plan

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
)

// Whoever writes a candidate can have it copy an intent's params into a message, an amount, a unit, or the
// name, count or fallback of an approval. This file takes those out, for one who may not read the intent.

const (
	// withheldGroup stands for the approvals that are not shown. No group can have this name.
	withheldGroup = "(withheld)"
	// maxShownCount is the most approvers that a candidate is shown to ask of one group.
	maxShownCount = 10
)

// WithoutMessages keeps only the codes of the reasons.
func (d Difference) WithoutMessages() Difference {
	for _, v := range []*Verdict{&d.Active, &d.Candidate} {
		v.Reasons = slices.Clone(v.Reasons)
		for i := range v.Reasons {
			v.Reasons[i].Message = ""
		}
	}
	return d
}

// WithoutParams leaves of the candidate's verdict what it picks from a short list, or shares with the active bundle's.
func (d Difference) WithoutParams() Difference {
	d = d.WithoutMessages()
	active := d.Active
	full := d.Candidate
	shown := Verdict{Outcome: full.Outcome}
	for _, reason := range full.Reasons {
		if bare := (authority.Reason{Code: reason.Code}); !slices.Contains(shown.Reasons, bare) {
			shown.Reasons = append(shown.Reasons, bare)
		}
	}
	if reflect.DeepEqual(full.Amount, active.Amount) && full.Unit == active.Unit {
		shown.Amount = full.Amount
		shown.Unit = full.Unit
		shown.Units = full.Units
	} else {
		d.AmountWithheld = true
	}
	shown.Quorum = authority.Quorum{}
	shown.Fallbacks = map[string]authority.Fallback{}
	for group, count := range full.Quorum {
		if count != active.Quorum[group] && (count > maxShownCount || slices.Contains(d.UnknownGroups, group)) {
			shown.Quorum[withheldGroup] = 1
			continue
		}
		shown.Quorum[group] = count
		if fallback, has := full.Fallbacks[group]; has && fallback == active.Fallbacks[group] {
			shown.Fallbacks[group] = fallback
		}
		if slices.Contains(full.Signed, group) {
			shown.Signed = append(shown.Signed, group)
		}
	}
	slices.Sort(shown.Signed)
	d.Candidate = shown
	d.UnknownGroups = nil
	return d
}

// namedGroups are those that a bundle's principals are in, or that its grants are given to.
func namedGroups(b *bundle.Bundle) map[string]bool {
	named := map[string]bool{}
	for _, p := range b.Principals {
		for _, group := range p.Groups {
			named[group] = true
		}
	}
	for _, grant := range b.Grants {
		if group, ok := strings.CutPrefix(grant.To, authority.GroupPrefix); ok {
			named[group] = true
		}
	}
	return named
}

func (r *Replay) markUnknownGroups(differences []Difference) {
	for i, d := range differences {
		groups := slices.Sorted(maps.Keys(d.Candidate.Quorum))
		differences[i].UnknownGroups = slices.DeleteFunc(groups, func(group string) bool { return r.groups[group] })
	}
}
