// Package plan compares a candidate bundle with the active one: what they declare, and how each would
// have decided the same history. It is pure, and calls no target.
//
// Both bundles are replayed, each with its own budgets and business keys, and only their difference is
// reported. So older bundles, revocations and freezes in the history never show up as a change.
package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/money"
)

// Outcome is how a bundle decides an intent.
type Outcome string

// The outcomes, named as on a decision's receipt.
const (
	Allowed       Outcome = "allowed"
	NeedsApproval Outcome = "approval_required"
	Denied        Outcome = "denied"
	Duplicate     Outcome = "duplicate"
)

// Verdict is what one bundle makes of one intent.
type Verdict struct {
	// Outcome is Allowed if the approvals that were really given fill the quorum.
	Outcome   Outcome                       `json:"outcome"`
	Quorum    authority.Quorum              `json:"quorum,omitempty"`
	Fallbacks map[string]authority.Fallback `json:"fallbacks,omitempty"`
	Signed    []string                      `json:"signed,omitempty"`
	Reasons   []authority.Reason            `json:"reasons,omitempty"`
	Amount    *int64                        `json:"amount,omitempty"`
	Unit      string                        `json:"unit,omitempty"`
	// Units is what the bundle that derived the amount declares of its unit.
	Units money.Units `json:"units,omitempty"`
}

func (v Verdict) stopped() bool { return v.Outcome == Denied || v.Outcome == Duplicate }

// Requirements lists the quorum by group, with its terms.
func (v Verdict) Requirements() []authority.Requirement {
	list := v.Quorum.Requirements()
	for i := range list {
		list[i].Fallback = v.Fallbacks[list[i].Group]
		list[i].Signed = slices.Contains(v.Signed, list[i].Group)
	}
	return list
}

// asksMore reports whether v wants an approval that o does not.
func (v Verdict) asksMore(o Verdict) bool {
	for group, count := range v.Quorum {
		if count > o.Quorum[group] || (slices.Contains(v.Signed, group) && !slices.Contains(o.Signed, group)) {
			return true
		}
		own := v.Fallbacks[group]
		if other, has := o.Fallbacks[group]; has && (own.Group != other.Group || own.After > other.After) {
			return true
		}
	}
	return v.Outcome == NeedsApproval && o.Outcome == Allowed
}

// Effect is what the candidate does to an intent.
type Effect string

// The effects.
const (
	Blocked      Effect = "blocked"
	Released     Effect = "released"
	MoreApproval Effect = "more_approval"
	LessApproval Effect = "less_approval"
)

// effectOf is empty if the candidate changes nothing.
func effectOf(active, candidate Verdict) Effect {
	switch {
	case active.stopped() && candidate.stopped():
		return ""
	case candidate.stopped():
		return Blocked
	case active.stopped():
		return Released
	case candidate.asksMore(active):
		return MoreApproval
	case active.asksMore(candidate):
		return LessApproval
	}
	return ""
}

// Difference is an intent on which the two bundles disagree.
type Difference struct {
	IntentID   string    `json:"intent_id"`
	Action     string    `json:"action"`
	Proposer   string    `json:"proposer"`
	ProposedAt time.Time `json:"proposed_at"`
	// State is where the intent really stood when it was read.
	State     intent.State `json:"state"`
	Effect    Effect       `json:"effect"`
	Active    Verdict      `json:"active"`
	Candidate Verdict      `json:"candidate"`
	// Open marks what applying the candidate now would do to an intent that is not final.
	Open bool `json:"open,omitempty"`
	// Provisional says that the intent was still waiting after this decision.
	Provisional bool `json:"-"`
	// UnknownGroups are those that the candidate asks for approval and names in no principal or grant.
	UnknownGroups []string `json:"unknown_groups,omitempty"`
	// AmountWithheld says that the candidate derives another amount, which WithoutParams has taken out.
	AmountWithheld bool `json:"amount_withheld,omitempty"`
}

// atStake is the verdict whose amount is at stake: that of the bundle that lets it through. It is empty for
// an intent that would not have moved it under either bundle.
func (d Difference) atStake() Verdict {
	byPeople := d.State == intent.Rejected || d.State == intent.Cancelled || d.State == intent.Expired
	switch {
	case d.State == intent.Failed, byPeople && d.Effect != LessApproval:
		return Verdict{}
	case d.Effect == Blocked, d.AmountWithheld:
		return d.Active
	}
	return d.Candidate
}

// Total sums the differences of one effect in one unit.
type Total struct {
	Effect  Effect      `json:"effect"`
	Intents int64       `json:"intents"`
	Amount  int64       `json:"amount,omitempty"`
	Unit    string      `json:"unit,omitempty"`
	Units   money.Units `json:"units,omitempty"`
	// AsActive says that the active bundle's amount stands in for a withheld one.
	AsActive bool `json:"as_active,omitempty"`
}

// compare keeps apart amounts that were counted with different decimal places, whose sum would mean nothing.
func (t Total) compare(o Total) int {
	places, _ := t.Units.Decimals(t.Unit)
	otherPlaces, _ := o.Units.Decimals(o.Unit)
	return cmp.Or(cmp.Compare(t.Effect, o.Effect), cmp.Compare(t.Unit, o.Unit), cmp.Compare(places, otherPlaces))
}

// Totals is sorted by effect and unit.
type Totals []Total

// Add counts a difference. An open intent that has had an attempt is counted by its history instead.
func (t *Totals) Add(d Difference) {
	if d.Open && !d.State.Waiting() {
		return
	}
	stake := d.atStake()
	empty := Total{Effect: d.Effect, Unit: stake.Unit, Units: stake.Units}
	i, found := slices.BinarySearchFunc(*t, empty, Total.compare)
	if !found {
		*t = slices.Insert(*t, i, empty)
	}
	total := &(*t)[i]
	total.Intents++
	total.AsActive = total.AsActive || d.AmountWithheld && d.Effect != Blocked
	if stake.Amount != nil {
		total.Amount = addCapped(total.Amount, *stake.Amount)
	}
}

func addCapped(sum, amount int64) int64 { return sum + min(amount, math.MaxInt64-sum) }

// Gap is why a decision could not be replayed.
type Gap string

// The gaps.
const (
	Erased     Gap = "its params have been erased"
	NoFacts    Gap = "a bundle needs facts that were not recorded"
	NoEvidence Gap = "a bundle demands evidence that was not recorded"
	Lost       Gap = "a restore lost it, so what its intent spent is left out of the budgets"
	// TooManyKeys is reached only after the bundles have departed from history maxKeys times.
	TooManyKeys Gap = "too many business keys differ from history to tell whether it is a duplicate"
)

// Coverage says how much of the history a replay could judge.
type Coverage struct {
	Replayed int64         `json:"replayed"`
	Skipped  map[Gap]int64 `json:"skipped,omitempty"`
}

func (c *Coverage) count(gap Gap) {
	if gap == "" {
		c.Replayed++
		return
	}
	c.skip(gap, 1)
}

func (c *Coverage) skip(gap Gap, n int64) {
	if c.Skipped == nil {
		c.Skipped = map[Gap]int64{}
	}
	c.Skipped[gap] += n
}

// Add counts another stretch of history too.
func (c *Coverage) Add(o Coverage) {
	c.Replayed += o.Replayed
	for gap, n := range o.Skipped {
		c.skip(gap, n)
	}
}

// Report is a plan without its list of differences.
type Report struct {
	Outline
	// Since is where the replay began. Zero means the beginning.
	Since time.Time `json:"since,omitzero"`
	Coverage
	Totals Totals `json:"totals,omitempty"`
	// Open counts the open intents that the candidate affects.
	Open int64 `json:"open_intents,omitempty"`
}
