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

// Backlog reads only through the indexes of open work, so its cost does not grow with history.
func (l *Ledger) Backlog(ctx context.Context) (Backlog, error) {
	backlog := Backlog{Open: map[string]int64{}}
	b := &pgx.Batch{}
	b.Queue(`SELECT s, (SELECT count(*) FROM intents WHERE state = s AND state <> 'SUCCEEDED')
		FROM unnest('{AWAITING_APPROVAL,APPROVED,EXECUTING,PROCESSING,UNKNOWN,ESCALATED}'::text[]) s`).Query(intoMap(backlog.Open))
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
