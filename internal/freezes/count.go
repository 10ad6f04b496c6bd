package freezes

import (
	"math"

	"github.com/remit/remit/internal/intent"
)

// Count sums up some intents. Those that are unseen are in neither Totals nor FirstIDs.
type Count struct {
	Intents, Unseen int
	Totals          []Total
	FirstIDs        []string
}

// Total is a sum of amounts in one unit, with the same decimal places.
type Total struct {
	Amount int64
	Unit   string
	// Decimals is nil if they are not known.
	Decimals *int32
}

const maxFirstIDs = 10

func (c *Count) addUnseen() {
	c.Intents++
	c.Unseen++
}

func (c *Count) add(in *intent.Intent) {
	c.Intents++
	if len(c.FirstIDs) < maxFirstIDs {
		c.FirstIDs = append(c.FirstIDs, in.ID)
	}
	if in.Amount == nil {
		return
	}
	next := Total{Amount: *in.Amount, Unit: in.Unit, Decimals: in.Units.Stated(in.Unit)}
	for i, total := range c.Totals {
		if total.Unit == next.Unit && total.places() == next.places() && next.Amount <= math.MaxInt64-total.Amount {
			c.Totals[i].Amount += next.Amount
			return
		}
	}
	c.Totals = append(c.Totals, next)
}

func (t Total) places() int32 {
	if t.Decimals == nil {
		return -1
	}
	return *t.Decimals
}
