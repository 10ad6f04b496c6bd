package ledger

import (
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/intent"
)

// queueRareWrites stores what few changes need and writeSQL leaves out: released and shared business
// keys, citations, replies, erasures and breaks. Only the locked commit calls it.
func queueRareWrites(b *pgx.Batch, writes []*write) {
	for _, w := range writes {
		queueKeyChanges(b, w)
		queueReply(b, w)
		if w.Cites != nil && w.Intent.Version == 0 {
			b.Queue(`INSERT INTO citations (run, intent_id, handles) VALUES ($1, $2, $3)`, w.Cites.Run, w.next.ID, w.Cites.Handles)
		}
		if w.EraseDetails {
			b.Queue(`SELECT erase_details($1, $2)`, w.next.ID, w.Intent.ReceiptCount)
		}
		for _, br := range w.Breaks {
			queueBreak(b, w.Now(), &w.next, br)
		}
	}
}

func queueBreak(b *pgx.Batch, at time.Time, in *intent.Intent, br intent.Break) {
	b.Queue(`INSERT INTO breaks (opened_at, kind, intent_id, action, message) VALUES ($1, $2, $3, $4, $5)`, at, br.Kind, in.ID, in.Action, br.Message)
}

func queueKeyChanges(b *pgx.Batch, w *write) {
	keys := w.next.BusinessKeys
	if w.FreeKeys != nil {
		keys = w.FreeKeys
	}
	id := w.next.ID
	switch {
	case len(keys) == 0:
	case w.Release || w.FreeKeys != nil:
		// The first sharer takes a holder's place. This also locks the row, so that none joins before the DELETE.
		b.Queue(`UPDATE business_keys SET intent_id = coalesce(nullif(intent_id, $2), sharers[1], $2),
			sharers = CASE WHEN intent_id = $2 THEN sharers[2:] ELSE array_remove(sharers, $2) END WHERE key = ANY($1)`, keys, id)
		b.Queue(`DELETE FROM business_keys WHERE key = ANY($1) AND intent_id = $2`, keys, id)
	case w.ShareKeys:
		b.Queue(`INSERT INTO business_keys AS k (key, intent_id) SELECT DISTINCT unnest($1::text[]), $2::text
			ON CONFLICT (key) DO UPDATE SET sharers = k.sharers || excluded.intent_id WHERE excluded.intent_id <> ALL(k.intent_id || k.sharers)`, keys, id)
	}
}
