package ledger

import (
	"context"
	"strconv"

	"github.com/remit/remit/internal/intent"
)

// Queue reads one page of the intents in a state that waits for a person, newest first. They come
// without their content, which is enough to count them and to put them in order.
func (l *Ledger) Queue(ctx context.Context, state intent.State, viewer *Viewer, ids IDs, after IntentCursor, limit int) ([]intent.Intent, error) {
	var q query
	q.and(`i.state = ?`, string(state))
	if state == intent.AwaitingApproval {
		q.and(`i.batch_id IS NULL`) // a batch waits as one
	}
	IntentFilter{Viewer: viewer, IDs: ids}.restrict(&q)
	if after.ID != "" {
		q.and(`i.proposed_at <= ? AND (i.proposed_at < ? OR i.id < ?)`, after.ProposedAt, after.ProposedAt, after.ID)
	}
	return l.queryIntents(ctx, `SELECT `+bareColumns+` FROM intents i`+q.where()+` ORDER BY i.proposed_at DESC, i.id DESC LIMIT `+strconv.Itoa(limit), q.planned()...)
}
