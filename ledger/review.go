package ledger

import (
	"context"

	"github.com/remit/remit/internal/intent"
)

// SameKey reads the intents that hold a business key and the latest of the others that have it, newest first.
// They may need Complete.
func (l *Ledger) SameKey(ctx context.Context, key string, others int) ([]intent.Intent, error) {
	return l.queryIntents(ctx, `SELECT `+outlineColumns+` FROM intents i WHERE id = ANY(ARRAY(
			SELECT unnest(intent_id || sharers) FROM business_keys WHERE key = $1::text
			UNION ALL
			(SELECT id FROM intents WHERE unheld_key = $1::text ORDER BY proposed_at DESC LIMIT $2)))
		ORDER BY proposed_at DESC, id DESC`, key, others)
}
