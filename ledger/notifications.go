package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// Notification is one event that one hook has yet to deliver.
type Notification struct {
	// ID is the same on every try.
	ID, Hook, State string
	IntentID        string
	BreakID         int64
	HappenedAt      time.Time
	Tries           int
	// Cause says why it was made, and Reminder counts from 1 if it is one.
	Cause    string
	Reminder int
	// Settled holds a hash for each recipient of a mail that needs no further try.
	Settled []string
}

// Notify stores the notifications that it does not hold yet.
func (l *Ledger) Notify(ctx context.Context, list []Notification) error {
	if len(list) == 0 {
		return nil
	}
	err := l.db.exec(ctx, `INSERT INTO notifications (id, hook, state, intent_id, happened_at, break_id)
		SELECT *, 0 FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::timestamptz[]) ON CONFLICT DO NOTHING`,
		column(list, func(n *Notification) string { return n.ID }),
		column(list, func(n *Notification) string { return n.Hook }),
		column(list, func(n *Notification) string { return n.State }),
		column(list, func(n *Notification) string { return n.IntentID }),
		column(list, func(n *Notification) time.Time { return n.HappenedAt }))
	return while("storing notifications", err)
}

// AnnounceBreaks gives each of the hooks a notification of every break that has had none.
func (l *Ledger) AnnounceBreaks(ctx context.Context, hooks []string, state string) error {
	return l.AnnounceBreaksByTeam(ctx, map[string][]string{"": hooks}, state)
}

// AnnounceBreaksByTeam is AnnounceBreaks for hooks that are listed by their team. The root's, under the
// empty name, get every break. A team's get those of its own actions that are not the installation's.
func (l *Ledger) AnnounceBreaksByTeam(ctx context.Context, byTeam map[string][]string, state string) error {
	var hooks, teams []string
	for team, names := range byTeam {
		hooks = append(hooks, names...)
		teams = append(teams, slices.Repeat([]string{team}, len(names))...)
	}
	err := l.unconfirmed.exec(ctx, `WITH new AS (UPDATE breaks SET announced = true WHERE NOT announced RETURNING id, intent_id, opened_at, kind, action)
		INSERT INTO notifications (id, hook, state, intent_id, break_id, happened_at)
		SELECT 'msg_' || gen_random_uuid(), hook, $3, intent_id, id, opened_at FROM new, unnest($1::text[], $2::text[]) h (hook, team)
		WHERE team = '' OR starts_with(action, team || '.') AND kind = ANY($4::text[])`, hooks, teams, state, teamsBreaks)
	return while("announcing breaks", err)
}

// AwaitingActions lists the actions of a batch's members that await approval.
func (l *Ledger) AwaitingActions(ctx context.Context, batchID string) ([]string, error) {
	list, err := collect(ctx, l.db, pgx.RowTo[string], `SELECT DISTINCT action FROM intents WHERE batch_id = $1 AND state = 'AWAITING_APPROVAL'`, batchID)
	return list, while("reading a batch's actions", err)
}

// ClaimNotifications takes up to limit that are due, counts a try for each, and hides them for the lease.
// It passes over the busy hooks. TEAM.* among them stands for all of a team's.
func (l *Ledger) ClaimNotifications(ctx context.Context, limit int, lease time.Duration, busy []string) ([]Notification, error) {
	list, err := collect(ctx, l.unconfirmed, pgx.RowToStructByPos[Notification], `UPDATE notifications SET tries = tries + 1, due = now() + $2::bigint * interval '1 microsecond'
		WHERE id = ANY(ARRAY(SELECT id FROM notifications WHERE due <= now() AND hook <> ALL(coalesce($3::text[], '{}'))
			AND split_part(hook, '.', 1) || '.*' <> ALL(coalesce($3::text[], '{}'))
			ORDER BY due LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED))
		RETURNING id, hook, state, intent_id, break_id, happened_at, tries, cause, reminder, settled`, limit, lease.Microseconds(), busy)
	return list, while("reading notifications", err)
}

// Renotify sets when a notification is tried next, and saves whom it has settled. The zero time removes it.
func (l *Ledger) Renotify(ctx context.Context, n Notification, due time.Time) (err error) {
	if due.IsZero() {
		err = l.db.exec(ctx, `DELETE FROM notifications WHERE id = $1`, n.ID)
	} else {
		err = l.db.exec(ctx, `UPDATE notifications SET due = $2, settled = $3 WHERE id = $1`, n.ID, due, n.Settled)
	}
	return while("updating a notification", err)
}
