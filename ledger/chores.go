package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// BeginChore reports whether the caller is to do a chore now: nobody has begun it in the last period.
// It also gives the progress that was last saved.
func (l *Ledger) BeginChore(ctx context.Context, name string, period time.Duration) (mine bool, progress int64, err error) {
	err = l.unconfirmed.row(ctx, `INSERT INTO chores (name, began_at) SELECT $1, now()
		WHERE NOT EXISTS (SELECT FROM chores WHERE name = $1 AND began_at > now() - $2::bigint * interval '1 microsecond')
		ON CONFLICT (name) DO UPDATE SET began_at = now() WHERE chores.began_at <= now() - $2::bigint * interval '1 microsecond'
		RETURNING progress`, name, period.Microseconds()).Scan(&progress)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return false, 0, while("beginning a chore", err)
	}
	return err == nil, progress, nil
}

// SaveChore notes how far a chore has got.
func (l *Ledger) SaveChore(ctx context.Context, name string, progress int64) error {
	err := l.db.exec(ctx, `UPDATE chores SET progress = greatest(progress, $2) WHERE name = $1`, name, progress)
	return while("saving a chore", err)
}

// ChainsBefore walks up to limit receipts after one, and stops at the first that is not older than the
// cutoff. It gives their chains, each at version 0 as Newer takes them, and the last receipt passed.
func (l *Ledger) ChainsBefore(ctx context.Context, cutoff time.Time, after int64, limit int) (map[string]int64, int64, error) {
	chains := map[string]int64{}
	var id int64
	var chain string
	old := true
	var older bool
	err := l.db.query(ctx, func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, []any{&id, &chain, &older}, func() error {
			old = old && older
			if old {
				chains[chain] = 0
				after = id
			}
			return nil
		})
		return err
	}, `SELECT id, chain, time < $1 FROM receipts WHERE id > $2 ORDER BY id LIMIT $3`, cutoff, after, limit)
	if err != nil {
		return nil, 0, while("reading receipts", err)
	}
	return chains, after, nil
}
