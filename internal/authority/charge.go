package authority

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

// maxCharges bounds the rows that one chain adds to a commit.
const maxCharges = 2000

// bill is what an intent would cost the budgets of one or two chains.
type bill struct {
	charges []Charge
	// approvals holds the approvals asked for by budgets that are past their limit.
	approvals []Requirement
}

// price charges every link of a chain, or says which budget has no room.
func (g *Graph) price(chain []*Grant, spender Principal, req Request, usage Usage, now time.Time) (bill, *Reason) {
	var total bill
	for i, link := range chain {
		if i > 0 {
			// Spending counts against whoever delegated from this grant. Otherwise a principal could multiply
			// its share of a budget by delegating.
			spender = Principal{ID: chain[i-1].By.ID}
		}
		for _, budget := range link.Budgets {
			for _, charge := range g.charges(budget, link.Name, spender, req, now) {
				buckets := usage[charge.Meter]
				if !charge.Fits(buckets) && budget.Over != nil {
					over := *budget.Over
					over.Reason = fmt.Sprintf("it goes over the budget of %s, which is %s", link.Name, budget.Describe(g.units))
					total.approvals = append(total.approvals, over)
					charge.Limit = math.MaxInt64
				}
				if !charge.Fits(buckets) {
					return bill{}, budget.exceeded(charge, buckets, g.units, now)
				}
				total.charges = append(total.charges, charge)
			}
			if len(total.charges) > maxCharges {
				return bill{}, reason(BudgetExceeded, "grant %q would charge more than %d budgets, counting each resource; name fewer resources, or ask an operator", chain[0].Name, maxCharges)
			}
		}
	}
	return total, nil
}

// mergeCharges charges each meter once, however many budgets or chains lead to it, under the tightest limit.
func mergeCharges(charges []Charge) []Charge {
	slices.SortFunc(charges, func(a, b Charge) int { return cmp.Or(a.Compare(b.Meter), cmp.Compare(a.Limit, b.Limit)) })
	return slices.CompactFunc(charges, func(a, b Charge) bool { return a.Meter == b.Meter })
}

func (g *Graph) charges(b Budget, grant string, spender Principal, req Request, now time.Time) []Charge {
	amount := int64(1)
	if b.Unit != "" {
		if req.Amount == nil || req.Unit != b.Unit {
			return nil
		}
		amount = *req.Amount
	}
	subjects := []string{""}
	switch b.Each {
	case EachResource:
		subjects = req.Resources
	case EachPrincipal:
		// The meter of a former id holds what was spent before a rename, so it goes on counting.
		subjects = g.IDs(g.Canonical(Root(spender.ID)))
	}
	charges := make([]Charge, len(subjects))
	for i, subject := range subjects {
		meter := Meter{Grant: grant, Budget: b.Key(), Subject: subject}
		charges[i] = Charge{Meter: meter, Window: b.Window(now), Amount: amount, Limit: b.Limit}
	}
	return charges
}

func (b Budget) exceeded(c Charge, buckets []Bucket, units Units, now time.Time) *Reason {
	left := b.Limit - c.Used(buckets)
	next := "no more will come, so ask for less or ask an operator"
	if renews := b.Renews(buckets, c.Amount-left, now); !renews.IsZero() && c.Amount <= b.Limit {
		next = "more comes at " + stamp(renews.Add(time.Second-1)) + ", so propose again then under a new key"
	} else if c.Amount > b.Limit {
		next = "that is more than the whole budget, so ask for less or ask an operator"
	}
	return reason(BudgetExceeded, "grant %q allows %s: %s is left and this needs %s; %s",
		c.Grant, b.Describe(units), b.quantity(max(left, 0), units), b.quantity(c.Amount, units), next)
}
