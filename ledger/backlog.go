package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Backlog is the work that the ledger holds open.
type Backlog struct {
	// Open counts intents by state.
	Open                  map[string]int64
	OldestUnknown, LogLag time.Duration
	Breaks                int64
}

var openStates = []string{"AWAITING_APPROVAL", "APPROVED", "EXECUTING", "PROCESSING", "UNKNOWN", "ESCALATED"}

// Backlog reads only through the indexes of open work, so its cost does not grow with history.
func (l *Ledger) Backlog(ctx context.Context) (Backlog, error) {
	backlog := Backlog{Open: map[string]int64{}}
	b := &pgx.Batch{}
	b.Queue(`SELECT s, (SELECT count(*) FROM intents WHERE state = s AND state <> 'SUCCEEDED')
		FROM unnest($1::text[]) s`, openStates).Query(intoMap(backlog.Open))
	b.Queue(`SELECT
		coalesce((SELECT now() - min((SELECT min(time) FROM receipts WHERE chain = i.id AND kind IN ('attempt', 'resolution')))
			FROM intents i WHERE state = 'UNKNOWN'), '0'),
		coalesce((SELECT now() - time FROM receipts WHERE id = (SELECT min(first_id) FROM unsealed)), '0'),
		(SELECT count(*) FROM breaks WHERE closed_at IS NULL)`).QueryRow(func(row pgx.Row) error {
		return row.Scan(&backlog.OldestUnknown, &backlog.LogLag, &backlog.Breaks)
	})
	if err := l.unconfirmed.send(ctx, b); err != nil {
		return Backlog{}, while("reading the backlog", err)
	}
	return backlog, nil
}

// TeamBacklogs splits the backlog by the team of each action, with the root under the empty name. Every
// team has every state. LogLag is not set, since the log is everyone's.
func (l *Ledger) TeamBacklogs(ctx context.Context, teams []string) (map[string]*Backlog, error) {
	backlogs := map[string]*Backlog{}
	for _, team := range append([]string{""}, teams...) {
		backlogs[team] = &Backlog{Open: map[string]int64{}}
		for _, state := range openStates {
			backlogs[team].Open[state] = 0
		}
	}
	var (
		team, state string
		count       int64
		age         time.Duration
	)
	const teamOfAction = `coalesce((SELECT t FROM split_part(action, '.', 1) t WHERE t <> action AND t = ANY($1::text[])), '')`
	each := func(note func(*Backlog), columns ...any) func(pgx.Rows) error {
		return func(rows pgx.Rows) error {
			_, err := pgx.ForEachRow(rows, append([]any{&team}, columns...), func() error {
				note(backlogs[team])
				return nil
			})
			return err
		}
	}
	b := &pgx.Batch{}
	b.Queue(`SELECT `+teamOfAction+`, s, sum(n)::bigint FROM unnest($2::text[]) s,
		LATERAL (SELECT action, count(*) n FROM intents WHERE state = s AND state <> 'SUCCEEDED' GROUP BY action) i GROUP BY 1, 2`,
		teams, openStates).Query(each(func(of *Backlog) { of.Open[state] = count }, &state, &count))
	b.Queue(`SELECT `+teamOfAction+`,
		coalesce(now() - min((SELECT min(time) FROM receipts WHERE chain = i.id AND kind IN ('attempt', 'resolution'))), '0')
		FROM intents i WHERE state = 'UNKNOWN' GROUP BY 1`, teams).Query(each(func(of *Backlog) { of.OldestUnknown = age }, &age))
	b.Queue(`SELECT CASE WHEN kind = ANY($2::text[]) THEN `+teamOfAction+` ELSE '' END, count(*) FROM breaks WHERE closed_at IS NULL GROUP BY 1`,
		teams, teamsBreaks).Query(each(func(of *Backlog) { of.Breaks = count }, &count))
	return backlogs, while("reading the teams' backlogs", l.unconfirmed.send(ctx, b))
}

// CountAwaitingOfTeam counts what awaits approval of a team's actions, with members of batches as CountAwaiting does.
func (l *Ledger) CountAwaitingOfTeam(ctx context.Context, team string) (n int, err error) {
	err = l.db.row(ctx, `SELECT count(*) - count(batch_id) + count(batch_id) / $2 FROM intents
		WHERE state = 'AWAITING_APPROVAL' AND starts_with(action, $1::text || '.')`, team, MembersPerPlace).Scan(&n)
	return n, while("counting intents", err)
}
