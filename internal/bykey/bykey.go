// Package bykey finds the intents that an idempotency key has made.
//
// An intent's id is derived from its key and its proposer's name. A principal that was renamed may therefore
// have used a key under any of its names, and two principals that became one may each have used it.
package bykey

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

// Find reads the intents that the key has made under any of these names, oldest first.
// They may need [ledger.Ledger.Complete].
func Find(ctx context.Context, l *ledger.Ledger, names []string, key string) ([]intent.Intent, error) {
	anyVersion := map[string]int64{}
	for _, name := range names {
		anyVersion[ids.Intent(l.Installation(), authority.Root(name), key)] = 0
	}
	found, err := l.SomeNewer(ctx, anyVersion, len(anyVersion))
	slices.SortFunc(found, func(a, b intent.Intent) int { return a.ProposedAt.Compare(b.ProposedAt) })
	return found, err
}
