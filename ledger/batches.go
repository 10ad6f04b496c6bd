package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/rowmac"
	"github.com/remit/remit/internal/stored"
)

// batchRow is the part of a row of batches that its MAC covers, with that MAC.
type batchRow struct {
	id, state     string
	version       int64
	proposedAt    time.Time
	progress, mac []byte
}

const batchColumns = `i.id, i.state, i.version, i.proposed_at, i.progress, i.mac`

func (r *batchRow) targets() []any {
	return []any{&r.id, &r.state, &r.version, &r.proposedAt, &r.progress, &r.mac}
}

func (r *batchRow) digest() rowmac.Digest {
	return rowmac.Of("batches").Text(r.id, r.state).Int(r.version).Time(r.proposedAt).Bytes(r.progress).Digest()
}

func (r *batchRow) decode() (batch.Batch, error) {
	b, err := stored.DecodeBatch(r.progress)
	b.ID = r.id
	b.State = batch.State(r.state)
	b.Version = r.version
	b.ProposedAt = r.proposedAt.UTC()
	return b, err
}

// Batch reads one batch, or returns ErrNotFound. If its row cannot be believed or read whole, the error
// is intent.ErrForged or intent.ErrNewer. No release has written a batch without a MAC.
func (l *Ledger) Batch(ctx context.Context, id string) (batch.Batch, error) {
	var r batchRow
	var content []byte
	err := l.db.row(ctx, `SELECT `+batchColumns+`, (SELECT detail`+fromFirstReceipt+` FROM batches i WHERE id = $1`, id).Scan(append(r.targets(), &content)...)
	if err != nil {
		return batch.Batch{}, while("reading a batch", err)
	}
	if errors.Is(l.rowKeys.Load().Check(r.mac, r.digest()), rowmac.ErrLater) {
		if err := l.catchUpRowKeys(ctx); err != nil {
			return batch.Batch{}, err
		}
	}
	if l.rowKeys.Load().Check(r.mac, r.digest()) != nil {
		return batch.Batch{}, fmt.Errorf("batch %s cannot be read: %w", id, intent.ErrForged)
	}
	b, err := r.decode()
	if err != nil {
		return batch.Batch{}, fmt.Errorf("batch %s cannot be read: %w", id, err)
	}
	b.Content = content
	return b, nil
}

// BatchesIn lists up to limit ids of the batches that are in one of some open states, in order.
func (l *Ledger) BatchesIn(ctx context.Context, states []batch.State, after string, limit int) ([]string, error) {
	ids, err := collect(ctx, l.db, pgx.RowTo[string], `SELECT id FROM batches
		WHERE state IN ('AWAITING_APPROVAL', 'APPROVED', 'RUNNING', 'UNDOING') AND state = ANY($1) AND id || '' > $2 ORDER BY id || '' LIMIT $3`,
		column(states, func(s *batch.State) string { return string(*s) }), after, limit)
	return ids, while("listing batches", err)
}

// place is what an intent's row says of its batch. Outside one, the index is -1.
type place struct {
	batch string
	index int32
}

func placeOf(in *intent.Intent) place {
	if in.Batch == nil {
		return place{index: -1}
	}
	return place{in.Batch.ID, int32(in.Batch.Index)}
}

// Members reads up to limit of a batch's members from an index on, in order. With no states it reads
// those in any. They may need Complete. next is the index to go on from.
func (l *Ledger) Members(ctx context.Context, id string, states []intent.State, from, limit int) (members []intent.Intent, next int, err error) {
	picked := `SELECT id, batch_index FROM intents WHERE batch_id = $1 AND batch_index >= $2 ORDER BY batch_index LIMIT $3`
	args := []any{id, from, limit}
	if states != nil {
		picked = `SELECT m.* FROM unnest($4::text[]) s, LATERAL (SELECT id, batch_index FROM intents
			WHERE batch_id = $1 AND state = s AND batch_index >= $2 ORDER BY batch_index LIMIT $3) m ORDER BY batch_index LIMIT $3`
		args = append(args, column(states, func(s *intent.State) string { return string(*s) }))
	}
	members, err = l.queryIntents(ctx, `SELECT `+memberColumns+` FROM (`+picked+`) p, LATERAL (SELECT * FROM intents WHERE id = p.id OFFSET 0) i
		ORDER BY p.batch_index`, args...)
	// A damaged row does not tell its index, which is at least one more than that of the row before it.
	next = from
	for i := range members {
		next = max(next, int(placeOf(&members[i]).index)) + 1
	}
	return members, next, err
}

// View reads, at one moment, the members from which a batch takes its next step.
func (l *Ledger) View(ctx context.Context, b *batch.Batch) (batch.View, error) {
	members, err := l.queryIntents(ctx, `SELECT `+memberColumns+` FROM (
			SELECT (SELECT id FROM intents WHERE batch_id = $1 AND state = s ORDER BY batch_index LIMIT 1) FROM unnest($2::text[]) s
			UNION SELECT id FROM intents WHERE batch_id = $1 AND batch_index = $3) p (id),
		LATERAL (SELECT * FROM intents WHERE id = p.id OFFSET 0) i`, b.ID, column(batch.ViewedStates(), func(s *intent.State) string { return string(*s) }), b.Current())
	return batch.NewView(b, members), err
}

// CountMembers counts a batch's members by what their rows say of their state. Nothing may be decided by it.
func (l *Ledger) CountMembers(ctx context.Context, id string) (map[intent.State]int, error) {
	byName := map[string]int{}
	err := l.db.query(ctx, intoMap(byName), `SELECT state, count(*) FROM intents WHERE batch_id = $1 GROUP BY state`, id)
	counts := map[intent.State]int{}
	for state, n := range byName {
		counts[intent.State(state)] = n
	}
	return counts, while("counting a batch's members", err)
}

// FirstAwaiting reads the first few members that await approval in each of some batches, without their content.
func (l *Ledger) FirstAwaiting(ctx context.Context, ids []string, few int) ([]intent.Intent, error) {
	return l.queryIntents(ctx, `SELECT `+bareColumns+` FROM unnest($1::text[]) w (id), LATERAL (SELECT * FROM intents
		WHERE batch_id = w.id AND state = 'AWAITING_APPROVAL' ORDER BY batch_index LIMIT $2) i`, ids, few)
}
