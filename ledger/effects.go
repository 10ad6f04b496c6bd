package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// ReadyEffect is one turn of a task that is an effect, and waits for its intent to end.
type ReadyEffect struct {
	Run, Turn string
}

// Following is what a replica last saw of the intent that an effect waits for.
type Following struct {
	// Intent need not exist yet. IntentVersion is then zero.
	Intent                          string
	IntentVersion, AuthorityVersion int64
	// UnderWay keeps claims away from the task.
	UnderWay bool
}

// intentChanged is the condition that the effect r has not been looked at since its intent last changed.
const intentChanged = `(r.intent = '' OR r.intent_seen <> coalesce((SELECT version FROM intents WHERE id = r.intent), 0))`

// maxRecentReceipts bounds the receipts that one call of RecentEffects reads.
const maxRecentReceipts = "10000"

// RecentEffects lists up to limit effects that are new, or whose intent has changed and has a receipt whose id
// is above since. It also gives the highest id. An idle effect costs it nothing.
//
// Receipts do not commit in the order of their ids, so it can miss one that ChangedEffects will find.
func (r *Runs) RecentEffects(ctx context.Context, since int64, limit int) (effects []ReadyEffect, latest int64, err error) {
	b := &pgx.Batch{}
	b.Queue(`SELECT coalesce(max(id), 0) FROM receipts`).QueryRow(func(row pgx.Row) error { return row.Scan(&latest) })
	b.Queue(`SELECT r.run, r.turn FROM (
			SELECT '' COLLATE "C" UNION (SELECT chain FROM receipts WHERE id > $1 ORDER BY id DESC LIMIT `+maxRecentReceipts+`)) recent (chain),
		LATERAL (SELECT * FROM ready_tasks WHERE intent = recent.chain OFFSET 0) r
		WHERE (SELECT min(intent) FROM ready_tasks) IS NOT NULL AND `+intentChanged+` LIMIT $2`, since, limit).
		Query(into(&effects, pgx.RowToStructByPos[ReadyEffect]))
	err = byIndex{r.unconfirmed}.send(ctx, b)
	return effects, latest, while("following effects", err)
}

// ChangedEffects reads a page of all the effects whose intent has changed since the last look. It includes
// those that have not been looked at under the active bundle, which may have renamed their owner.
func (r *Runs) ChangedEffects(ctx context.Context, after ReadyEffect, limit int) ([]ReadyEffect, error) {
	effects, err := collect(ctx, byIndex{r.unconfirmed}, pgx.RowToStructByPos[ReadyEffect], `SELECT run, turn
		FROM (SELECT * FROM ready_tasks WHERE intent IS NOT NULL OFFSET 0) r
		WHERE (run, turn) > ($1, $2) AND (authority_seen < (SELECT max(version) FROM activations) OR `+intentChanged+`)
		ORDER BY run, turn LIMIT $3`, after.Run, after.Turn, limit)
	return effects, while("following effects", err)
}

// Follow records a look at an effect whose intent has not ended.
func (r *Runs) Follow(ctx context.Context, e ReadyEffect, f Following) error {
	err := byIndex{r.unconfirmed}.exec(ctx, `UPDATE ready_tasks SET intent = $3, intent_seen = $4, authority_seen = $5, under_way = $6 WHERE run = $1 AND turn = $2`,
		e.Run, e.Turn, f.Intent, f.IntentVersion, f.AuthorityVersion, f.UnderWay)
	return while("following an effect", err)
}
