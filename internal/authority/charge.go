package authority

import (
	"math"
	"slices"
	"time"
)

// bill is what an intent would cost the budgets of one or two chains.
type bill struct {
	charges []Charge
	// over holds the approvals asked for by budgets that are past their limit.
	over []Requirement
}

// price charges every link of a chain, or says which budget has no room.
func price(chain []*Grant, spender Principal, req Request, usage Usage, now time.Time) (bill, *Reason) {
	var total bill
	for i, link := range chain {
		if i > 0 {
			// Whoever delegated from a grant spends under it, or delegating would multiply its own share.
			spender = Principal{ID: chain[i-1].By.ID}
		}
		for _, budget := range link.Budgets {
			for _, charge := range budget.charges(link.Name, spender, req, now) {
				buckets := usage[charge.Meter]
				if !charge.Fits(buckets) && budget.Over != nil {
					total.over = append(total.over, *budget.Over)
					charge.Limit = math.MaxInt64
				}
				if !charge.Fits(buckets) {
					return bill{}, budget.exceeded(charge, buckets, now)
				}
				total.add(charge)
			}
		}
	}
	return total, nil
}

// add charges a meter once, however many budgets or chains lead to it, under the tightest limit.
func (b *bill) add(c Charge) {
	if i := slices.IndexFunc(b.charges, func(o Charge) bool { return o.Meter == c.Meter }); i >= 0 {
		b.charges[i].Limit = min(b.charges[i].Limit, c.Limit)
		return
	}
	b.charges = append(b.charges, c)
}

func (b Budget) charges(grant string, spender Principal, req Request, now time.Time) []Charge {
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
		subjects = []string{Root(spender.ID)}
	}
	charges := make([]Charge, len(subjects))
	for i, subject := range subjects {
		meter := Meter{Grant: grant, Budget: b.Key(), Subject: subject}
		charges[i] = Charge{Meter: meter, Window: b.Window(now), Amount: amount, Limit: b.Limit}
	}
	return charges
}

func (b Budget) exceeded(c Charge, buckets []Bucket, now time.Time) *Reason {
	left := b.Limit - c.Used(buckets)
	next := "no more will come, so ask for less or ask an operator"
	if renews := b.Renews(buckets, c.Amount-left, now); !renews.IsZero() && c.Amount <= b.Limit {
		next = "more comes at " + stamp(renews.Add(time.Second-1)) + ", so propose again then under a new key"
	} else if c.Amount > b.Limit {
		next = "that is more than the whole budget, so ask for less or ask an operator"
	}
	return reason(BudgetExceeded, "grant %q allows %s: %d is left and this needs %d; %s",
		c.Grant, b, max(left, 0), c.Amount, next)
}
