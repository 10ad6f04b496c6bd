package ledger

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/rowmac"
	"github.com/remit/remit/receipts"
)

// Runs is the part of the ledger that holds runs. A run's events are the details of its receipts,
// so there is no copy that could disagree with what an auditor sees.
type Runs struct {
	*Ledger
	appends batcher[*runWrite]
}

// Runs makes the queue that a replica's runs share.
func (l *Ledger) Runs() *Runs {
	r := &Runs{Ledger: l}
	r.appends.commit = r.commitAppends
	return r
}

// ErrErased is the ErrNotFound of a run whose events have been erased.
var ErrErased = fmt.Errorf("%w: it has been erased", ErrNotFound)

// runRow is the part of a run's row that a replica acts on.
type runRow struct {
	id              string
	tip             Tip
	narrowed        int64
	erased          bool
	bundle, subject string
	ordinal         int64
	mac             []byte
}

const runColumns = `id, receipts, head, narrowed, erased, bundle, subject, ordinal, mac`

func (r *runRow) scan(row pgx.Row) error {
	return row.Scan(&r.id, &r.tip.Length, &r.tip.Hash, &r.narrowed, &r.erased, &r.bundle, &r.subject, &r.ordinal, &r.mac)
}

func scanRun(row pgx.CollectableRow) (r runRow, err error) {
	err = r.scan(row)
	return r, err
}

func (r *runRow) digest() rowmac.Digest {
	return rowmac.Of("runs").Text(r.id, r.tip.Hash, r.bundle, r.subject).Int(r.tip.Length).Int(r.narrowed).Int(r.ordinal).Flag(r.erased).Digest()
}

// vouchFor returns an error unless a replica wrote the row, or the database does not require that yet.
func (r *Runs) vouchFor(ctx context.Context, row *runRow) error {
	if !r.RequiresMACs() {
		return nil
	}
	if err := r.checkMAC(ctx, row.mac, row.digest()); err != nil {
		return fmt.Errorf("reading the row of run %s: %w", row.id, err)
	}
	return nil
}

// RunNews is what a run has gained since some point.
type RunNews struct {
	Bundle string
	Events []json.RawMessage
	// From is the point that the events follow. It is the start if the one asked for is not in the chain.
	From, Tip Tip
}

// Since reads the events after a tip. With settle, it first waits for a commit that is under way,
// so that no event from before this moment can appear later.
func (r *Runs) Since(ctx context.Context, id string, from Tip, settle bool) (RunNews, error) {
	news := RunNews{From: from, Tip: from}
	var row runRow
	var list []storedEvent
	b := &pgx.Batch{}
	if settle {
		b.Queue(`SELECT ` + longLockWait)
		b.Queue(`SELECT FROM runs WHERE id = $1 FOR SHARE`, id)
	}
	b.Queue(`SELECT `+runColumns+` FROM runs WHERE id = $1`, id).QueryRow(row.scan)
	b.Queue(`SELECT body, detail FROM receipts WHERE chain = $1 AND seq >= $2 ORDER BY seq`, id, from.Length).Query(func(rows pgx.Rows) (err error) {
		list, err = pgx.CollectRows(rows, pgx.RowToStructByPos[storedEvent])
		return err
	})
	if err := r.db.send(ctx, b); err != nil {
		return news, while("reading a run", err)
	}
	if err := r.vouchFor(ctx, &row); err != nil {
		return news, err
	}
	if row.erased {
		return news, ErrErased
	}
	news.Bundle = row.bundle
	stored := row.tip
	// What was committed between the two reads is left for the next.
	err := news.follow(list[:max(0, min(int64(len(list)), stored.Length-from.Length))])
	switch {
	case err == nil && news.Tip == stored:
		return news, nil
	case from.Length > 0:
		// The database has gone back in time.
		return r.Since(ctx, id, Tip{}, settle)
	case err == nil:
		err = fmt.Errorf("its receipts end at %d and should at %d", news.Tip.Length, stored.Length)
	}
	return news, fmt.Errorf("reading run %s: %w", id, err)
}

type storedEvent struct{ Body, Detail []byte }

func (n *RunNews) follow(list []storedEvent) error {
	for _, stored := range list {
		receipt, err := receipts.Parse(stored.Body)
		if err != nil {
			return err
		}
		var detail receipts.Detail
		if receipt.Prev != n.Tip.Hash || receipt.Detail != receipts.Hash(stored.Detail) || json.Unmarshal(stored.Detail, &detail) != nil {
			return fmt.Errorf("receipt %d has been erased or changed", n.Tip.Length)
		}
		n.Events = append(n.Events, detail.Data)
		n.Tip = Tip{n.Tip.Length + 1, receipts.Hash(stored.Body)}
	}
	return nil
}

// Lengths gives the length of each run's chain.
func (r *Runs) Lengths(ctx context.Context, ids []string) (map[string]int64, error) {
	lengths := map[string]int64{}
	if err := r.unconfirmed.query(ctx, intoMap(lengths), `SELECT id, receipts FROM runs WHERE id = ANY($1)`, ids); err != nil {
		return nil, while("following runs", err)
	}
	return lengths, nil
}

// Body reads the body of a message, and only if it is the one that digest names.
func (r *Runs) Body(ctx context.Context, run, digest string) (body []byte, err error) {
	err = r.db.row(ctx, `SELECT content FROM artefact_bodies WHERE run = $1 AND digest = $2`, run, digest).Scan(&body)
	if err != nil {
		return nil, while("reading a body", err)
	}
	if receipts.Hash(body) != digest {
		return nil, fmt.Errorf("the stored body does not match its digest %s", digest)
	}
	return body, nil
}

// Citation is the evidence of one intent.
type Citation struct {
	Run, Intent string
	Handles     []string
}

// Citations reads a page of the citations of a run, by intent.
func (r *Runs) Citations(ctx context.Context, run, after string, limit int) ([]Citation, error) {
	return r.citations(ctx, `run = $1 AND intent_id > $2 ORDER BY intent_id LIMIT $3`, run, after, limit)
}

// CitedBy reads what one intent cites.
func (l *Ledger) CitedBy(ctx context.Context, intent string) ([]Citation, error) {
	return l.citations(ctx, `intent_id = $1`, intent)
}

func (l *Ledger) citations(ctx context.Context, where string, args ...any) ([]Citation, error) {
	list, err := collect(ctx, l.db, pgx.RowToStructByPos[Citation], `SELECT run, intent_id, handles FROM citations WHERE `+where, args...)
	return list, while("reading citations", err)
}
