package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/intent"
)

// NamedPage is one page of some intents that are known by their ids.
type NamedPage struct {
	Intents []intent.Intent
	// Next is the id to go on after. It is empty on the last page.
	Next string
	// Hidden counts those, on all pages, that the caller may not see.
	Hidden int
}

// Named reads a page of those intents that the caller may see, in the order of their ids.
func (q *Intents) Named(ctx context.Context, who access.Caller, intentIDs []string, after string, size int) (NamedPage, error) {
	visible, err := q.Visible(ctx, who, intentIDs)
	if err != nil {
		return NamedPage{}, err
	}
	page := NamedPage{Hidden: len(intentIDs) - len(visible)}
	visible = slices.DeleteFunc(visible, func(id string) bool { return id <= after })
	slices.Sort(visible)
	if len(visible) > size {
		visible = visible[:size]
		page.Next = visible[size-1]
	}
	versions := map[string]int64{}
	for _, id := range visible {
		versions[id] = 0
	}
	found, err := q.ledger.Newer(ctx, versions)
	// Visible went by columns whose MAC it had not checked.
	page.Intents = slices.DeleteFunc(found, func(in intent.Intent) bool { return !who.MaySee(&in) })
	slices.SortFunc(page.Intents, func(a, b intent.Intent) int { return cmp.Compare(a.ID, b.ID) })
	return page, err
}
