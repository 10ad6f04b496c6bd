package intent

import (
	"math"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// RecordGuards says on the change's receipts what its commit does beside the intent's own row: the keys
// and the budget that it takes or returns, and the breaks that it opens. Those can then be worked out
// from the log alone. The ledger calls it last, so the receipts cannot disagree with what is written.
func (c *Change) RecordGuards() {
	if len(c.Steps) == 0 {
		return
	}
	in := &c.Intent
	attempt := slices.IndexFunc(c.Steps, func(s Step) bool { return s.Receipt.Kind == receipts.KindAttempt })
	c.Steps[max(attempt, 0)].Receipt.Takes = c.taken()
	last := &c.Steps[len(c.Steps)-1].Receipt
	if c.Release {
		last.Returns = holding(in.BusinessKeys, in.Charges, false)
	}
	if c.FreeKeys != nil {
		last.Returns = holding(c.FreeKeys, nil, false)
	}
	last.Breaks = nil
	for _, opened := range c.Breaks {
		last.Breaks = append(last.Breaks, opened.Kind)
	}
}

func (c *Change) taken() *receipts.Holding {
	var keys []string
	if (c.Reserve && c.CheckKeys) || c.ShareKeys {
		keys = c.Intent.BusinessKeys
	}
	charges := c.ExtraCharges
	if c.Reserve {
		charges = slices.Concat(charges, c.Intent.Charges)
	}
	presumed := c.ShareKeys || !c.Reserve
	h := holding(keys, charges, !presumed)
	if h != nil {
		h.Presumed = presumed
	}
	return h
}

// holding is nil if there is nothing to hold.
func holding(keys []string, charges []authority.Charge, limited bool) *receipts.Holding {
	if len(keys)+len(charges) == 0 {
		return nil
	}
	h := &receipts.Holding{Keys: keys}
	for _, c := range charges {
		charge := receipts.Charge{Grant: c.Grant, Budget: c.Budget, Subject: c.Subject, Bucket: c.Bucket.UTC(), Amount: c.Amount}
		if limited && c.Limit != math.MaxInt64 {
			charge.From = c.From.UTC()
			charge.Limit = &c.Limit
		}
		h.Charges = append(h.Charges, charge)
	}
	return h
}

// ChargeOf reads a charge from a receipt.
func ChargeOf(c receipts.Charge) authority.Charge {
	charge := authority.Charge{
		Meter:  authority.Meter{Grant: c.Grant, Budget: c.Budget, Subject: c.Subject},
		Window: authority.Window{Bucket: c.Bucket, From: c.From}, Amount: c.Amount, Limit: math.MaxInt64,
	}
	if c.Limit != nil {
		charge.Limit = *c.Limit
	}
	return charge
}

// Holds reports whether an intent in this state holds its business keys and its charges.
func (s State) Holds() bool { return s == Succeeded || (!s.Final() && !s.Waiting()) }
