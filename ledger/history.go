package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/stored"
	"github.com/remit/remit/receipts"
)

// Recorded is a receipt as a replay takes it.
type Recorded struct {
	ID    int64
	Chain string
	Body  []byte
	// The rest is set for a decision only. FirstAttempt is the Seq of the intent's first attempt, or zero.
	Detail       []byte
	Intent       *intent.Intent
	FirstAttempt int64
}

// recordedSQL reads the receipts r, and for a decision its intent. For a receipt from before the
// time $1 it leaves out the details, which are needed only to decide again.
const recordedSQL = `SELECT r.id, r.chain, r.body, CASE WHEN r.kind = 'decision' AND r.time >= $1 THEN r.detail END, d.*
	FROM (%s) r LEFT JOIN LATERAL (
		SELECT i.state, i.proposed_at, i.action, i.target, i.purpose, i.amount, i.unit, i.resources, i.parties, i.progress, own.*
		FROM intents i, LATERAL (
			SELECT (array_agg(detail) FILTER (WHERE seq = 0 AND r.time >= $1))[1], min(seq) FILTER (WHERE kind = 'attempt')
			FROM receipts WHERE chain = r.chain) own
		WHERE r.kind = 'decision' AND i.id = r.chain OFFSET 0) d ON true`

// maxHistoryBytes cuts a read short when its intents are large.
const maxHistoryBytes = 16 << 20

// readRecorded stops early, and says so, once it has read maxHistoryBytes.
func (l *Ledger) readRecorded(ctx context.Context, picks string, args ...any) (list []Recorded, cut bool, err error) {
	b := &pgx.Batch{}
	b.Queue(`SELECT set_config('jit', 'off', true), set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true)`)
	b.Queue(fmt.Sprintf(recordedSQL, picks), args...).Query(func(rows pgx.Rows) error {
		for size := 0; !cut && rows.Next(); cut = size > maxHistoryBytes {
			r, err := scanRecorded(rows)
			if err != nil {
				return err
			}
			list = append(list, r)
			size = size + len(r.Detail)
			if r.Intent != nil {
				size += len(r.Intent.Content)
			}
		}
		return nil
	})
	if err := l.db.send(ctx, b); err != nil {
		return nil, false, while("reading history", err)
	}
	return list, cut, nil
}

func scanRecorded(rows pgx.Rows) (r Recorded, err error) {
	targets := [16]any{&r.ID, &r.Chain, &r.Body, &r.Detail}
	if rows.RawValues()[4] == nil {
		return r, rows.Scan(targets[:]...)
	}
	in := &intent.Intent{}
	var progress []byte
	var firstAttempt *int64
	copy(targets[4:], []any{(*string)(&in.State), &in.ProposedAt, &in.Action, &in.Target, &in.Purpose, &in.Amount, &in.Unit,
		&in.Resources, &in.Parties, &progress, &in.Content, &firstAttempt})
	if err := rows.Scan(targets[:]...); err != nil {
		return r, err
	}
	if firstAttempt != nil {
		r.FirstAttempt = *firstAttempt
	}
	in.ID = r.Chain
	in.ProposedAt = in.ProposedAt.UTC()
	r.Intent = in
	in.Progress, err = stored.Decode(progress)
	if err != nil && !errors.Is(err, intent.ErrNewer) {
		// A replay then passes over it, as over one that has been erased.
		in.Content = nil
	}
	return r, nil
}

// Stretch is the receipts with ids from First up to End.
type Stretch struct{ First, End int64 }

// History reads the decisions in a stretch, and the receipts that can end or recover an intent, in order.
// It returns what is left of the stretch if it stops early.
func (l *Ledger) History(ctx context.Context, s Stretch, since time.Time) ([]Recorded, Stretch, error) {
	return l.history(ctx, s, since, "")
}

// replayed is the condition on the receipts that History reads.
const replayed = `(seq > 0 OR position('"outcome":"recovered"'::bytea IN body) > 0) AND kind NOT IN ('authority', 'exchange', 'batch', 'attempt')`

// history takes a further condition, whose arguments begin at $4.
func (l *Ledger) history(ctx context.Context, s Stretch, since time.Time, condition string, args ...any) ([]Recorded, Stretch, error) {
	list, cut, err := l.readRecorded(ctx, `SELECT * FROM receipts WHERE id >= $2 AND id < $3 AND `+replayed+` `+condition+` ORDER BY id OFFSET 0`,
		append([]any{since, s.First, s.End}, args...)...)
	s.First = s.End
	if cut {
		s.First = list[len(list)-1].ID + 1
	}
	return list, s, err
}

// OpenDecisions reads the latest decision of intents that may still get an attempt, by the intent's id.
func (l *Ledger) OpenDecisions(ctx context.Context, after string, limit int) ([]Recorded, error) {
	return l.OpenDecisionsOf(ctx, nil, after, limit)
}

// Amendments reads up to limit receipts of the authority chain from seq on.
func (l *Ledger) Amendments(ctx context.Context, seq int64, limit int) ([]Recorded, error) {
	return collect(ctx, l.db, func(row pgx.CollectableRow) (r Recorded, err error) {
		err = row.Scan(&r.ID, &r.Chain, &r.Body)
		return r, err
	}, `SELECT id, chain, body FROM receipts WHERE chain = $1 AND seq >= $2::bigint ORDER BY seq LIMIT $3`, pgx.QueryExecModeExec, receipts.AuthorityChain, seq, limit)
}

// StretchFrom is a stretch that holds every receipt so far from a time on.
func (l *Ledger) StretchFrom(ctx context.Context, t time.Time) (s Stretch, err error) {
	// A receipt's time is taken a little before its id.
	err = l.db.row(ctx, `SELECT coalesce((SELECT id FROM receipts WHERE seq = 0 AND chain =
			(SELECT id FROM intents WHERE proposed_at < $1 ORDER BY proposed_at DESC LIMIT 1)), 0),
		coalesce((SELECT max(id) FROM receipts), 0) + 1`, t.Add(-2*transactionTimeout)).Scan(&s.First, &s.End)
	if err != nil {
		return s, while("reading history", err)
	}
	return s, nil
}

// ProposedBack is when the nth newest intent was proposed, or zero if there are fewer.
func (l *Ledger) ProposedBack(ctx context.Context, n int) (time.Time, error) {
	return l.ProposedBackOf(ctx, nil, n)
}

// DelegatedBudgets lists, each kind once, the budgets of the delegated grants that had not expired by a time.
func (l *Ledger) DelegatedBudgets(ctx context.Context, at time.Time) ([]authority.Budget, error) {
	var budgets []authority.Budget
	listed := map[string]bool{}
	_, err := collect(ctx, l.db, func(row pgx.CollectableRow) (struct{}, error) {
		grant, err := scanGrant(row)
		for _, b := range grant.Budgets {
			if !listed[b.Key()] {
				listed[b.Key()] = true
				budgets = append(budgets, b)
			}
		}
		return struct{}{}, err
	}, `SELECT body FROM delegated_grants WHERE expires IS NULL OR expires > $1`, at)
	return budgets, err
}

// Sealed gives the receipts from a position of the log on, as up to limit stretches in the log's order.
func (l *Ledger) Sealed(ctx context.Context, position int64, limit int) ([]Stretch, error) {
	return collect(ctx, l.db, pgx.RowToStructByPos[Stretch], `SELECT first_id + greatest(0, $1 - position), first_id + length FROM log_spans
		WHERE position > $1::bigint - $3 AND position + length > $1 ORDER BY position LIMIT $2`, position, limit, receipts.TileWidth)
}

// PositionNear is a position of the log at or before that of the receipt with this id.
func (l *Ledger) PositionNear(ctx context.Context, id int64) (position int64, err error) {
	err = l.db.row(ctx, `SELECT coalesce((SELECT position FROM log_spans WHERE first_id <= $1 ORDER BY first_id DESC LIMIT 1), 0)`, id).Scan(&position)
	if err != nil {
		return 0, while("reading the log", err)
	}
	return position, nil
}
