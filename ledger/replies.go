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
			id, w.Now().Add(replyLife), aside.Once, []byte(aside.Body))
	}
	if w.EraseDetails {
		b.Queue(`DELETE FROM replies WHERE intent_id = $1`, id)
	}
}

// Reply reads the reply that was put aside for an intent, or nil if it is gone. With take, it also
// removes one that was to be had only once.
func (l *Ledger) Reply(ctx context.Context, id string, take bool) ([]byte, error) {
	var body []byte
	err := l.db.row(ctx, `WITH taken AS (DELETE FROM replies WHERE intent_id = $1 AND once AND $2)
		SELECT body FROM replies WHERE intent_id = $1 AND expires > now()`, id, take).Scan(&body)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return body, while("reading a reply", err)
}

// PruneReplies removes the replies that nobody may have any more.
func (l *Ledger) PruneReplies(ctx context.Context) error {
	err := l.unconfirmed.exec(ctx, `DELETE FROM replies WHERE intent_id = ANY(ARRAY(
		SELECT intent_id FROM replies WHERE expires <= now() FOR UPDATE SKIP LOCKED))`)
	return while("pruning replies", err)
}
