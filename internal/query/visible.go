package query

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/ids"
)

// Visible picks the intents that exist and that the caller may see.
func (q *Intents) Visible(ctx context.Context, who access.Caller, intentIDs []string) ([]string, error) {
	intentIDs = slices.DeleteFunc(slices.Clone(intentIDs), func(id string) bool { return !ids.IsIntent(id) })
	if len(intentIDs) == 0 {
		return nil, nil
	}
	briefs, err := q.ledger.Log().Briefs(ctx, intentIDs)
	var visible []string
	for _, brief := range briefs {
		if who.MaySee(&brief.Intent) {
			visible = append(visible, brief.Intent.ID)
		}
	}
	return visible, err
}
