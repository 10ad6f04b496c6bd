package scenario

import (
	"cmp"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// books hold what intents that took effect have spent and claimed.
type books struct {
	usage   authority.Usage
	holders map[string]string
}

func (b books) holder(in *intent.Intent) (id string) {
	for _, key := range in.BusinessKeys {
		id = cmp.Or(id, b.holders[key])
	}
	return id
}

// keep does what the ledger would with a change, which may be nil.
func (b books) keep(c *intent.Change) {
	if c == nil {
		return
	}
	if c.Reserve && !c.Release {
		for _, key := range c.Intent.BusinessKeys {
			b.holders[key] = c.Intent.ID
		}
		for _, charge := range c.Intent.Charges {
			b.usage.Add(charge)
		}
	}
	for _, key := range c.FreeKeys {
		delete(b.holders, key)
	}
	b.keep(c.Along)
}

// overdrawn reports whether a charge does not fit, and if so adds the charges' meters to those known.
// A decision never overdraws a meter that it knows, so each true answer teaches one more.
func (b books) overdrawn(charges []authority.Charge, known authority.Usage) bool {
	if !slices.ContainsFunc(charges, func(c authority.Charge) bool { return !c.Fits(b.usage[c.Meter]) }) {
		return false
	}
	for _, c := range charges {
		known[c.Meter] = b.usage[c.Meter]
	}
	return true
}
