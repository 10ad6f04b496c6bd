package query

import (
	"context"

	"github.com/remit/remit/internal/money"
	"github.com/remit/remit/ledger"
)

// Receipt is a stored receipt with the units of its intent, which its bytes do not hold.
type Receipt struct {
	ledger.Receipt
	Units money.Units
}

func (q *Log) withUnits(ctx context.Context, list []ledger.Receipt) ([]Receipt, error) {
	if len(list) == 0 {
		return nil, nil
	}
	units, err := q.ledger.Units(ctx, chainsOf(list))
	if err != nil {
		return nil, err
	}
	shown := make([]Receipt, len(list))
	for i, r := range list {
		shown[i] = Receipt{Receipt: r, Units: units[r.Chain]}
	}
	return shown, nil
}
