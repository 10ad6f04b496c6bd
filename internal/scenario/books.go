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

func (b books) holder(in *intent.Intent) string { return b.holders[cmp.Or(in.BusinessKeys...)] }

func (b books) keep(in *intent.Intent) {
	for _, key := range in.BusinessKeys {
		b.holders[key] = in.ID
	}
	for _, charge := range in.Charges {
		buckets := b.usage[charge.Meter]
		if len(buckets) == 0 || !buckets[len(buckets)-1].Start.Equal(charge.Bucket) {
			buckets = append(buckets, authority.Bucket{Start: charge.Bucket})
		}
		buckets[len(buckets)-1].Used += charge.Amount
		b.usage[charge.Meter] = buckets
	}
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
