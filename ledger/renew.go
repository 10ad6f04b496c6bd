package ledger

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/rowmac"
)

// CloseToRelease1 makes the database refuse what release 1 writes. It waits for the commits under way.
func (l *Ledger) CloseToRelease1(ctx context.Context) error {
	const doing = "shutting out release 1"
	return inTransaction(ctx, l.writing, doing, func(ctx context.Context, tx transaction) error {
		b := &pgx.Batch{}
		b.Queue(`UPDATE installation SET closed_to_release_1 = true`)
		b.Queue(`SELECT pg_advisory_xact_lock($1, 0)`, lockEpoch)
		return while(doing, tx.send(ctx, b))
	})
}

// Vouch gives MACs to rows as they were inspected, and returns the digests that those cover. A row that a
// replica has written since has its own, and is left alone.
func (l *Ledger) Vouch(ctx context.Context, intents []*InspectedIntent, runs []*InspectedRun) (digests []rowmac.Digest, err error) {
	keys := l.rowKeys.Load()
	var ofIntents, ofRuns []macSwap
	for _, r := range intents {
		digests = append(digests, r.row.digest)
		ofIntents = append(ofIntents, macSwap{r.ID, r.row.mac, keys.MAC(r.row.digest)})
	}
	for _, r := range runs {
		digests = append(digests, r.row.digest())
		ofRuns = append(ofRuns, macSwap{r.ID, r.row.mac, keys.MAC(r.row.digest())})
	}
	return digests, errors.Join(l.swapMACs(ctx, intentMACs, ofIntents), l.swapMACs(ctx, runMACs, ofRuns))
}

// macTable is a table with a column mac. also is what else a new MAC sets.
type macTable struct{ name, key, also string }

var (
	intentMACs = macTable{"intents", "id", ", after_release_1 = true"}
	batchMACs  = macTable{"batches", "id", ""}
	runMACs    = macTable{"runs", "id", ""}
	replyMACs  = macTable{"replies", "intent_id", ""}
)

type macSwap struct {
	Key      string
	Old, New []byte
}

// swapMACs locks the rows in the order in which commits do.
func (l *Ledger) swapMACs(ctx context.Context, t macTable, swaps []macSwap) error {
	if len(swaps) == 0 {
		return nil
	}
	keys := column(swaps, func(s *macSwap) string { return s.Key })
	b := &pgx.Batch{}
	b.Queue(`SELECT FROM `+t.name+` WHERE `+t.key+` = ANY($1) ORDER BY `+t.key+` FOR NO KEY UPDATE`, keys)
	b.Queue(`UPDATE `+t.name+` t SET mac = n.new`+t.also+` FROM unnest($1::text[], $2::bytea[], $3::bytea[]) n (key, old, new)
		WHERE t.`+t.key+` = ANY($1) AND t.`+t.key+` || '' = n.key AND t.mac IS NOT DISTINCT FROM n.old`,
		keys, column(swaps, func(s *macSwap) []byte { return s.Old }), column(swaps, func(s *macSwap) []byte { return s.New }))
	return while("writing MACs", l.db.send(ctx, b))
}

// RenewingMACs reports whether a renewal has begun and not ended.
func (l *Ledger) RenewingMACs() bool { return l.rowKeys.Load().Previous != nil }

const renewalPage = 500

// RenewMACs makes every MAC of the previous row key again with the current one, and counts them. It
// vouches for nothing new: a row that was altered stays so, and a forged MAC is left as it is.
func (l *Ledger) RenewMACs(ctx context.Context) (renewed int, err error) {
	pause(ctx, rekeyingPause)
	for _, t := range []macTable{intentMACs, batchMACs, runMACs, replyMACs} {
		n, err := l.renewTable(ctx, t)
		if err != nil {
			return renewed, err
		}
		renewed += n
	}
	if err := l.resealSearchState(ctx); err != nil {
		return renewed, err
	}
	pause(ctx, rekeyingPause)
	return renewed, ctx.Err()
}

func (l *Ledger) renewTable(ctx context.Context, t macTable) (renewed int, err error) {
	keys := l.rowKeys.Load()
	for after := ""; ; {
		page, err := collect(ctx, l.db, pgx.RowToStructByPos[macSwap], `SELECT `+t.key+`, mac, NULL::bytea FROM `+t.name+`
			WHERE `+t.key+` > $1 ORDER BY `+t.key+` LIMIT $2`, after, renewalPage)
		if err != nil || len(page) == 0 {
			return renewed, while("reading MACs", err)
		}
		var swaps []macSwap
		for _, row := range page {
			if mac, forged := keys.Renew(row.Old); forged == nil && !keys.IsCurrent(row.Old) {
				swaps = append(swaps, macSwap{row.Key, row.Old, mac})
			}
		}
		if err := l.swapMACs(ctx, t, swaps); err != nil {
			return renewed, err
		}
		renewed += len(swaps)
		after = page[len(page)-1].Key
	}
}

func (l *Ledger) resealSearchState(ctx context.Context) error {
	for {
		var state SearchState
		err := l.Inspect(ctx, func(i *Inspection) (err error) {
			state, err = i.SearchState(ctx)
			return err
		})
		if err != nil || state.Forged {
			return err
		}
		if err := l.SaveSearchState(ctx, &state, state.Content); !errors.Is(err, ErrOvertaken) {
			return err
		}
	}
}
