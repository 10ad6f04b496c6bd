package ledger

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// Shadow is the bundle that is being compared with the active one, and how far that has got.
type Shadow struct {
	ID        int64
	Digest    string
	StartedBy string
	StartedAt time.Time
	// Position is that of the first receipt in the log that has not been compared.
	Position int64
	Coverage []byte
	// Trouble says why the comparison has stopped, or is empty.
	Trouble string
	// Team is empty for the root's shadow. The root and each team have at most one.
	Team string
}

const shadowColumns = `id, digest, started_by, started_at, position, coverage, trouble, team`

// The root's shadow is in tables that release 1 shares, and the teams' are in others. A statement is written
// once for both, with these words in braces.
var (
	rootShadowWords = strings.NewReplacer("{shadows}", "shadow", "{differences}", "shadow_differences", "{number}", "", "{next}", "")
	teamShadowWords = strings.NewReplacer("{shadows}", "team_shadows", "{differences}", "team_shadow_differences", "{number}", ", number",
		"{next}", ", f.place + (SELECT coalesce(max(number), 0) FROM team_shadow_differences WHERE shadow = $1)")
)

func shadowSQL(team, sql string) string {
	if team == "" {
		return rootShadowWords.Replace(sql)
	}
	return teamShadowWords.Replace(sql)
}

// StartShadow replaces the root's shadow, and all that it found. The bundle must be stored.
func (l *Ledger) StartShadow(ctx context.Context, digest, by string) error {
	return l.StartShadowOf(ctx, "", digest, by, []byte("{}"))
}

// StartShadowOf is StartShadow for the root or a team, and keeps the change with it. A team's bundle need not be stored.
func (l *Ledger) StartShadowOf(ctx context.Context, team, digest, by string, change []byte) error {
	b := &pgx.Batch{}
	b.Queue(shadowSQL(team, `LOCK {shadows} IN EXCLUSIVE MODE`))
	b.Queue(shadowSQL(team, `DELETE FROM {shadows} WHERE team = $1`), team)
	b.Queue(shadowSQL(team, `INSERT INTO {shadows} (team, digest, started_by, started_at, change) VALUES ($1, $2, $3, $4, $5)`), team, digest, by, l.Now(), change)
	const doing = "starting the shadow"
	return inTransaction(ctx, l.general, doing, func(ctx context.Context, tx transaction) error { return while(doing, tx.send(ctx, b)) })
}

// StopShadow forgets the root's shadow and all that it found, or returns ErrNotFound.
func (l *Ledger) StopShadow(ctx context.Context) (Shadow, error) { return l.StopShadowOf(ctx, "") }

// StopShadowOf is StopShadow for the root or a team.
func (l *Ledger) StopShadowOf(ctx context.Context, team string) (Shadow, error) {
	return readShadow(ctx, l.db, shadowSQL(team, `DELETE FROM {shadows} WHERE team = $1 RETURNING `+shadowColumns), team)
}

// Shadow reads the root's shadow, or returns ErrNotFound.
func (l *Ledger) Shadow(ctx context.Context) (Shadow, error) { return l.ShadowOf(ctx, "") }

// ShadowOf is Shadow for the root or a team.
func (l *Ledger) ShadowOf(ctx context.Context, team string) (Shadow, error) {
	return readShadow(ctx, l.db, shadowSQL(team, `SELECT `+shadowColumns+` FROM {shadows} WHERE team = $1`), team)
}

// ShadowChange reads the change that a shadow was started with, or returns ErrNotFound.
func (l *Ledger) ShadowChange(ctx context.Context, s Shadow) ([]byte, error) {
	change, err := first(ctx, l.db, pgx.RowTo[[]byte], shadowSQL(s.Team, `SELECT change FROM {shadows} WHERE id = $1`), s.ID)
	return change, while("reading the shadow", err)
}

const claimShadows = `UPDATE {shadows} SET holder = $1, lease = now() + $2::bigint * interval '1 microsecond'
	WHERE trouble = '' AND (holder = $1 OR lease < now()) RETURNING ` + shadowColumns

// ClaimShadow keeps other replicas from the root's shadow for the lease, or returns ErrNotFound. The lease
// only spares work: AdvanceShadow lets one replica record each stretch.
func (l *Ledger) ClaimShadow(ctx context.Context, holder string, lease time.Duration) (Shadow, error) {
	return readShadow(ctx, l.unconfirmed, rootShadowWords.Replace(claimShadows), holder, lease.Microseconds())
}

// ClaimTeamShadows is ClaimShadow for all the teams' shadows that no other replica holds.
func (l *Ledger) ClaimTeamShadows(ctx context.Context, holder string, lease time.Duration) ([]Shadow, error) {
	claimed, err := collect(ctx, l.unconfirmed, pgx.RowToStructByPos[Shadow], teamShadowWords.Replace(claimShadows), holder, lease.Microseconds())
	return claimed, while("reading the shadows", err)
}

func readShadow(ctx context.Context, db database, sql string, args ...any) (Shadow, error) {
	s, err := first(ctx, db, pgx.RowToStructByPos[Shadow], sql, args...)
	return s, while("reading the shadow", err)
}

// ShadowDifference is an intent on which the shadow disagreed with the active bundle.
type ShadowDifference struct {
	Number   int64
	IntentID string
	Body     []byte
}

// AdvanceShadow records what was found from a position up to s.Position, with one difference for each
// intent, and keeps the newest of them. It returns ErrNotFound if the shadow is no longer at from.
func (l *Ledger) AdvanceShadow(ctx context.Context, s Shadow, from int64, found []ShadowDifference, keep int) error {
	ids := column(found, func(d *ShadowDifference) string { return d.IntentID })
	b := &pgx.Batch{}
	b.Queue(prepareWrite+`, pg_advisory_xact_lock_shared($1, 0), `+shortLockWait, lockEpoch)
	// An erasure comes wholly before this, or after it and removes the difference too.
	b.Queue(`SELECT FROM intents WHERE id = ANY($1) ORDER BY id FOR SHARE`, ids)
	b.Queue(shadowSQL(s.Team, `WITH advanced AS (UPDATE {shadows} SET position = $3, coverage = $4, trouble = $5 WHERE id = $1 AND position = $2 RETURNING id),
		added AS (INSERT INTO {differences} (shadow, intent_id, body{number})
			SELECT advanced.id, f.intent_id, f.body{next} FROM advanced, unnest($6::text[], $7::bytea[]) WITH ORDINALITY f (intent_id, body, place)
			WHERE (SELECT detail IS NOT NULL FROM receipts WHERE chain = f.intent_id AND seq = 0)
			ON CONFLICT (intent_id) DO UPDATE SET body = excluded.body)
		SELECT id FROM advanced`), s.ID, from, s.Position, s.Coverage, s.Trouble,
		ids, column(found, func(d *ShadowDifference) []byte { return d.Body }),
	).QueryRow(func(row pgx.Row) error { return row.Scan(&s.ID) })
	if len(found) > 0 {
		b.Queue(shadowSQL(s.Team, `DELETE FROM {differences} WHERE shadow = $2
			AND number <= (SELECT number FROM {differences} WHERE shadow = $2 ORDER BY number DESC OFFSET $1 LIMIT 1)`), keep, s.ID)
	}
	err := l.db.send(ctx, b)
	return while("recording the shadow", err)
}

// ShadowDifferences reads one page of the root's, newest first, below a number or with zero from the top.
func (l *Ledger) ShadowDifferences(ctx context.Context, below int64, limit int) ([]ShadowDifference, error) {
	return l.ShadowDifferencesOf(ctx, "", below, limit)
}

// ShadowDifferencesOf is ShadowDifferences for the root or a team.
func (l *Ledger) ShadowDifferencesOf(ctx context.Context, team string, below int64, limit int) ([]ShadowDifference, error) {
	return collect(ctx, l.db, pgx.RowToStructByPos[ShadowDifference], shadowSQL(team, `SELECT number, intent_id, body FROM {differences}
		WHERE shadow = (SELECT id FROM {shadows} WHERE team = $3) AND (number < $1 OR $1 = 0) ORDER BY number DESC LIMIT $2`), below, limit, team)
}
