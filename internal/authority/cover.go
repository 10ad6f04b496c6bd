package authority

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Request is what a right is asked over. Remit derives it; an agent states only the purpose.
type Request struct {
	Action    string   `json:"action"`
	Target    string   `json:"target"`
	Resources []string `json:"resources"`
	Purpose   string   `json:"purpose,omitempty"`
	Amount    *int64   `json:"amount,omitempty"`
	Unit      string   `json:"unit,omitempty"`
}

// Fit says how well one grant gives one right over a request.
type Fit struct {
	Grant string
	Right Right
	// Gaps is empty when the grant covers the request.
	Gaps []Reason
}

// May reports whether a live grant gives p the right over the request. It does not look at budgets.
func (g *Graph) May(p Principal, right Right, req Request, now time.Time) bool {
	return slices.ContainsFunc(g.grantsThatMayCover(p, req), func(grant *Grant) bool {
		return slices.Contains(grant.Rights, req.rightNeeded(right)) && len(g.gaps(g.Chain(grant), right, req, now)) == 0
	})
}

// MaySee reports whether p may see an intent with these parties.
func (g *Graph) MaySee(p Principal, parties []string, req Request, now time.Time) bool {
	return g.isParty(p, parties) || slices.ContainsFunc(rightsThatSee, func(r Right) bool { return g.May(p, r, req, now) })
}

var rightsThatSee = []Right{Inspect, Execute, Approve, Resolve, Compensate}

func (g *Graph) isParty(p Principal, parties []string) bool {
	return slices.ContainsFunc(parties, func(party string) bool { return g.Canonical(party) == p.ID })
}

// CannotJudge says why p may not approve or resolve an intent with these parties, or returns nil.
func (g *Graph) CannotJudge(p Principal, right Right, parties []string, req Request, now time.Time) *Reason {
	if slices.Contains(g.passkeyOwners(req), p.ID) {
		return reason(OwnIntent, "%s may not %s the confirmation of their own passkey; someone else must", p.ID, right)
	}
	if g.isParty(p, parties) {
		return reason(OwnIntent, "%s may not %s an intent that it, or a principal acting for it, proposed or executes; someone else must", p.ID, right)
	}
	if !g.May(p, right, req, now) {
		return &g.WhyNot(p, right, req, now)[0]
	}
	return g.whyJudgeFrozen(p, req)
}

// An explanation lists at most maxFits grants, and looks at no more than maxOtherGrants of those
// that are for other resources.
const (
	maxFits        = 5
	maxOtherGrants = 100
)

// ClosestGrants explains p's grants against a request: those that cover it first, then the closest.
func (g *Graph) ClosestGrants(p Principal, right Right, req Request, now time.Time) []Fit {
	team := g.TeamOf(req)
	grants := g.collect(p, func(h *holdings) []*Grant {
		return h.reaching(team, func(f *filed) []*Grant {
			return slices.Concat(f.thatMayCover(req.Resources), f.all[:min(len(f.all), maxOtherGrants)])
		})
	})
	// Others read the explanation, and must not learn what was delegated within another team.
	grants = slices.DeleteFunc(grants, func(grant *Grant) bool { return !top(g.Chain(grant)).reaches(team) })
	fits := make([]Fit, len(grants))
	for i, grant := range grants {
		fits[i] = Fit{Grant: grant.Name, Right: right, Gaps: g.gaps(g.Chain(grant), right, req, now)}
	}
	slices.SortStableFunc(fits, func(a, b Fit) int { return cmp.Compare(a.distance(), b.distance()) })
	return fits[:min(len(fits), maxFits)]
}

// distance says how far the grant is from covering the request. One for another right or action is
// further than any that is merely too small.
func (f Fit) distance() int {
	n := 0
	for _, gap := range f.Gaps {
		n++
		if gap.Code == RightNotGranted || gap.Code == ActionNotCovered {
			n += unrelated
		}
	}
	return n
}

const unrelated = 100

// WhyNot says that no grant gives p the right, followed by what the closest one lacks.
func (g *Graph) WhyNot(p Principal, right Right, req Request, now time.Time) []Reason {
	reasons := []Reason{*reason(NoGrant,
		"no live grant lets %s %s %s on %s; only an operator or a delegation can give one, and no message can",
		p.ID, req.rightNeeded(right), req.Action, strings.Join(req.Resources, ", "))}
	if fits := g.ClosestGrants(p, right, req, now); len(fits) > 0 && fits[0].distance() < unrelated {
		reasons = append(reasons, fits[0].Gaps...)
	}
	return reasons
}

// gaps lists what keeps a chain from giving the right. Every link is checked, so a delegated grant
// shrinks with whatever is above it.
func (g *Graph) gaps(chain []*Grant, right Right, req Request, now time.Time) []Reason {
	var gaps []Reason
	if dead := g.whyDead(chain, now); dead != nil {
		gaps = append(gaps, *dead)
	}
	for _, link := range chain {
		if own := link.gaps(right, req, g.units); len(own) > 0 {
			return append(gaps, own...)
		}
	}
	return gaps
}

func (grant *Grant) gaps(right Right, req Request, units Units) []Reason {
	right = req.rightNeeded(right)
	if right == Administer && slices.Contains(grant.Rights, right) {
		if !grant.administersChange(req) {
			return []Reason{*reason(ResourceNotCovered, "grant %q administers only the teams %q", grant.Name, grant.Teams)}
		}
		return nil
	}
	var gaps []Reason
	add := func(r *Reason) { gaps = append(gaps, *r) }
	if !slices.Contains(grant.Rights, right) {
		add(reason(RightNotGranted, "grant %q does not give the right to %s", grant.Name, right))
	}
	if !MatchAny(grant.Actions, req.Action) {
		add(reason(ActionNotCovered, "grant %q does not cover action %s", grant.Name, req.Action))
	}
	if i := slices.IndexFunc(req.Resources, func(r string) bool { return !MatchAny(grant.Resources, r) }); i >= 0 {
		add(reason(ResourceNotCovered, "grant %q does not cover resource %q", grant.Name, req.Resources[i]))
	}
	if len(grant.Purposes) > 0 && !MatchAny(grant.Purposes, req.Purpose) {
		add(reason(PurposeNotCovered, "grant %q covers the purposes %q, not %q", grant.Name, grant.Purposes, req.Purpose))
	}
	if req.Amount == nil {
		return gaps
	}
	if !grant.coversUnit(req.Unit) {
		add(reason(AmountNotCovered, "grant %q limits amounts, but not in %q, so it does not cover that unit", grant.Name, req.Unit))
	} else if most, capped := grant.MaxAmount[req.Unit]; capped && *req.Amount > most {
		add(reason(AmountNotCovered, "grant %q covers at most %s, not %s", grant.Name, units.Format(most, req.Unit), units.Format(*req.Amount, req.Unit)))
	}
	return gaps
}

// coversUnit reports whether the grant covers amounts in a unit. If it has caps or budgets, it covers only
// the units that they name. Otherwise a switch of currency would lift every limit.
func (grant *Grant) coversUnit(unit string) bool {
	if _, capped := grant.MaxAmount[unit]; !capped && len(grant.MaxAmount) > 0 {
		return false
	}
	return slices.ContainsFunc(grant.Budgets, func(b Budget) bool { return b.Unit == unit }) ||
		!slices.ContainsFunc(grant.Budgets, func(b Budget) bool { return b.Unit != "" })
}
