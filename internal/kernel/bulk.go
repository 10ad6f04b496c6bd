package kernel

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/ledger"
)

// bulkSize is how many intents a job over many reads at once, and bulkWorkers how many it changes
// at once, so that they share commits.
const (
	bulkSize    = 128
	bulkWorkers = 32
)

func inBulk[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(bulkWorkers)
	for _, item := range items {
		safely.Go(&group, func() error { return do(item) })
	}
	return group.Wait()
}

func (k *Kernel) eachPage(ctx context.Context, filter ledger.IntentFilter, visit func([]intent.Intent) error) error {
	for after := (ledger.IntentCursor{}); ; {
		page, err := k.ledger.Intents(ctx, filter, after, bulkSize)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := visit(page); err != nil {
			return err
		}
		last := page[len(page)-1]
		after = ledger.IntentCursor{ProposedAt: last.ProposedAt, ID: last.ID}
	}
}

func (k *Kernel) intentsByID(ctx context.Context, ids []string) (map[string]*intent.Intent, error) {
	versions := map[string]int64{}
	for _, id := range ids {
		if idPattern.MatchString(id) {
			versions[id] = 0
		}
	}
	list, err := k.ledger.Newer(ctx, versions)
	intents := map[string]*intent.Intent{}
	for i := range list {
		intents[list[i].ID] = &list[i]
	}
	return intents, err
}
