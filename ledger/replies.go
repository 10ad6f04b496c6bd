package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// replyLife is how long a reply waits for its intent's caller.
const replyLife = time.Hour

func queueReply(b *pgx.Batch, w *write) {
	id := w.next.ID
	if aside := w.PutAside; aside != nil {
		// An intent whose success awaits confirmation can be answered again, by a late attempt.
		b.Queue(`INSERT INTO replies (intent_id, expires, once, body) VALUES ($1, $2, $3, $4)
			ON CONFLICT (intent_id) DO UPDATE SET expires = excluded.expires, body = excluded.body`,
			id, w.Now().Add(replyLife), aside.Once, aside.Body)
	}
	if w.EraseDetails {
		b.Queue(`DELETE FROM replies WHERE intent_id = $1`, id)
	}
}

// Reply is one that was put aside.
type Reply struct {
	// Body is nil if the reply is gone.
	Body []byte
	// First says that it has been taken now for the first time.
	First bool
}

// Reply reads the reply that was put aside for an intent. With take, it notes that the caller has had it,
// and removes one that was to be had only once.
func (l *Ledger) Reply(ctx context.Context, id string, take bool) (Reply, error) {
	reply, err := first(ctx, l.db, pgx.RowToStructByPos[Reply], `WITH
		removed AS (DELETE FROM replies WHERE intent_id = $1 AND $2 AND once RETURNING true),
		noted AS (UPDATE replies SET had = true WHERE intent_id = $1 AND $2 AND NOT once AND NOT had RETURNING true)
		SELECT body, EXISTS (TABLE removed UNION ALL TABLE noted) FROM replies WHERE intent_id = $1 AND expires > now()`, id, take)
	if errors.Is(err, pgx.ErrNoRows) {
		return Reply{}, nil
	}
	return reply, while("reading a reply", err)
}

// PruneReplies removes the replies that nobody may have any more.
func (l *Ledger) PruneReplies(ctx context.Context) error {
	err := l.unconfirmed.exec(ctx, `DELETE FROM replies WHERE intent_id = ANY(ARRAY(
		SELECT intent_id FROM replies WHERE expires <= now() FOR UPDATE SKIP LOCKED))`)
	return while("pruning replies", err)
}
