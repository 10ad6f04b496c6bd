package kernel

import (
	"context"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/ledger"
)

// Receipts reads a page of one intent's receipts for whoever may see it, or of all receipts for
// whoever may inspect everything. A zero cursor means that it is the last.
func (k *Kernel) Receipts(ctx context.Context, caller authority.Actor, id string, after int64, limit int) ([]ledger.Receipt, int64, error) {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return nil, 0, err
	}
	if id != "" {
		if _, err := k.visible(ctx, p, id); err != nil {
			return nil, 0, err
		}
	} else if !ask(k, func(g *authority.Graph, now time.Time) bool { return g.InspectsAll(p, now) }) {
		return nil, 0, lacks(p, authority.Inspect)
	}
	page, err := k.ledger.Receipts(ctx, id, after, limit+1)
	size := 0
	for i, r := range page {
		if i == limit || size > maxPageBytes {
			return page[:i], page[i-1].ID, err
		}
		size += len(r.Body) + len(r.Detail)
	}
	return page, 0, err
}
