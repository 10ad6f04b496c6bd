package reconciling

import (
	"context"

	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

// bulkSize is how many intents or breaks are read at once.
const bulkSize = 128

func (s *Service) eachPage(ctx context.Context, filter ledger.IntentFilter, visit func([]intent.Intent) error) error {
	for after := (ledger.IntentCursor{}); ; {
		page, err := s.Ledger.Intents(ctx, filter, after, bulkSize)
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

func (s *Service) intentsByID(ctx context.Context, intentIDs []string) (map[string]*intent.Intent, error) {
	versions := map[string]int64{}
	for _, id := range intentIDs {
		if ids.IsIntent(id) {
			versions[id] = 0
		}
	}
	list, err := s.Ledger.SomeNewer(ctx, versions, len(versions))
	intents := map[string]*intent.Intent{}
	for i := range list {
		intents[list[i].ID] = &list[i]
	}
	return intents, err
}
