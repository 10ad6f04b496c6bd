package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/rowmac"
)

// replyLife is how long a reply waits for its intent's caller.
const replyLife = time.Hour

func replyDigest(id string, body []byte) rowmac.Digest {
	hash := sha256.Sum256(body)
	return rowmac.Of("replies").Text(id).Bytes(hash[:]).Digest()
}

func queueReply(b *pgx.Batch, w *write) {
	id := w.next.ID
	if aside := w.PutAside; aside != nil {
		// An intent whose success awaits confirmation can be answered again, by a late attempt.
		b.Queue(`INSERT INTO replies (intent_id, expires, once, body, mac) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (intent_id) DO UPDATE SET expires = excluded.expires, body = excluded.body, mac = excluded.mac`,
			id, w.Now().Add(replyLife), aside.Once, aside.Body, w.keys.MAC(w.replyDigest))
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
	var reply Reply
	var mac []byte
	err := l.db.row(ctx, `WITH
		removed AS (DELETE FROM replies WHERE intent_id = $1 AND $2 AND once RETURNING true),
		noted AS (UPDATE replies SET had = true WHERE intent_id = $1 AND $2 AND NOT once AND NOT had RETURNING true)
		SELECT body, EXISTS (TABLE removed UNION ALL TABLE noted), mac FROM replies WHERE intent_id = $1 AND expires > now()`,
		id, take).Scan(&reply.Body, &reply.First, &mac)
	if errors.Is(err, pgx.ErrNoRows) {
		return Reply{}, nil
	}
	if err != nil {
		return Reply{}, while("reading a reply", err)
	}
	switch err := l.checkMAC(ctx, mac, replyDigest(id, reply.Body)); {
	case errors.Is(err, rowmac.ErrForged):
		return Reply{}, l.AlarmAgain(ctx, BreakTampered, "in the table replies, a reply was forged or altered; it was not given to its caller")
	case err != nil:
		return Reply{}, err
	}
	return reply, nil
}

// PruneReplies removes the replies that nobody may have any more.
func (l *Ledger) PruneReplies(ctx context.Context) error {
	err := l.unconfirmed.exec(ctx, `DELETE FROM replies WHERE intent_id = ANY(ARRAY(
		SELECT intent_id FROM replies WHERE expires <= now() FOR UPDATE SKIP LOCKED))`)
	return while("pruning replies", err)
}
