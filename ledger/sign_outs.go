package ledger

import (
	"context"
	"time"
)

// SignOut ends one of the console's sessions for every replica. It also forgets those that expired a
// day ago, which leaves room for a replica whose clock is behind.
func (l *Ledger) SignOut(ctx context.Context, session string, expires time.Time) error {
	err := l.db.exec(ctx, `WITH forgotten AS (DELETE FROM sign_outs WHERE session = ANY(ARRAY(
			SELECT session FROM sign_outs WHERE expires < now() - interval '1 day' LIMIT 100 FOR UPDATE SKIP LOCKED)))
		INSERT INTO sign_outs (session, expires) VALUES ($1, $2) ON CONFLICT (session) DO UPDATE SET expires = excluded.expires`, session, expires)
	return while("signing out", err)
}

// SignedOut reports whether a session has been ended.
func (l *Ledger) SignedOut(ctx context.Context, session string) (ended bool, err error) {
	err = l.unconfirmed.row(ctx, `SELECT EXISTS (SELECT FROM sign_outs WHERE session = $1)`, session).Scan(&ended)
	return ended, while("reading a session", err)
}
