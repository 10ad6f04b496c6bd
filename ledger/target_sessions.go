package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/connector/lasting"
)

// Session reads the record of a principal's session with a target.
func (l *Ledger) Session(ctx context.Context, key lasting.Key) (lasting.Record, error) {
	var r lasting.Record
	err := l.unconfirmed.row(ctx, `SELECT session, replica, held_until, used_at, since FROM target_sessions WHERE target = $1 AND principal = $2`,
		key.Target, key.Principal).Scan(&r.Session, &r.Replica, &r.HeldUntil, &r.UsedAt, &r.Since)
	if errors.Is(err, pgx.ErrNoRows) {
		return lasting.Record{}, nil
	}
	return r, while("reading a session's record", err)
}

// SwapSession stores a record if the present one names the session old, and reports whether it did.
func (l *Ledger) SwapSession(ctx context.Context, key lasting.Key, old string, r lasting.Record) (swapped bool, err error) {
	err = l.db.row(ctx, `INSERT INTO target_sessions AS s (target, principal, session, replica, held_until, used_at, since)
		VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (target, principal) DO UPDATE SET session = $3, replica = $4, held_until = $5, used_at = $6, since = greatest(s.since, $7)
		WHERE s.session = $8 RETURNING true`,
		key.Target, key.Principal, r.Session, r.Replica, r.HeldUntil, r.UsedAt, r.Since, old).Scan(&swapped)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	return swapped, while("recording a session", err)
}

// GiveUpSession frees the place that a session held for calls proposed from since on, and reports whether it still held one.
func (l *Ledger) GiveUpSession(ctx context.Context, session string, since time.Time) (held bool, err error) {
	err = l.db.row(ctx, `UPDATE target_sessions SET session = '', replica = '', used_at = $2, since = greatest(since, $2)
		WHERE session = $1 RETURNING true`, session, since).Scan(&held)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	return held, while("giving up a session", err)
}

// RenewSessions says of each named session when it was last used, and until when its replica vouches for it.
func (l *Ledger) RenewSessions(ctx context.Context, usedAt map[string]time.Time, heldUntil time.Time) error {
	var names []string
	var times []time.Time
	for name, at := range usedAt {
		names = append(names, name)
		times = append(times, at)
	}
	err := l.db.exec(ctx, `UPDATE target_sessions s SET held_until = $3, used_at = greatest(s.used_at, u.at)
		FROM unnest($1::text[], $2::timestamptz[]) AS u (name, at) WHERE s.session = u.name`, names, times, heldUntil)
	return while("renewing sessions", err)
}

// ForgetSessions deletes the records of sessions that were last used before a time.
func (l *Ledger) ForgetSessions(ctx context.Context, before time.Time) error {
	return while("forgetting sessions", l.db.exec(ctx, `DELETE FROM target_sessions WHERE used_at < $1`, before))
}
