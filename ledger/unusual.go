package ledger

import "github.com/jackc/pgx/v5"

// unusual reports whether a write has guards or rows that only commitThosePassing knows.
func (w *write) unusual() bool {
	return w.Cites != nil || w.Release || w.Seize || w.Forget || len(w.Breaks) > 0
}

// queueUnusual stores what writeSQL leaves out.
func queueUnusual(b *pgx.Batch, writes []*write) {
	if keys, holders := keysOf(writes, func(w *write) bool { return w.Seize && !w.Release }); keys != nil {
		b.Queue(`INSERT INTO business_keys (key, intent_id) SELECT * FROM unnest($1::text[], $2::text[])
			ON CONFLICT (key) DO UPDATE SET intent_id = excluded.intent_id
			WHERE NOT EXISTS (SELECT FROM intents WHERE id = business_keys.intent_id AND state = 'SUCCEEDED')`, keys, holders)
	}
	for _, w := range writes {
		if w.Release && len(w.next.BusinessKeys) > 0 {
			b.Queue(`DELETE FROM business_keys WHERE key = ANY($1) AND intent_id = $2`, w.next.BusinessKeys, w.next.ID)
		}
		if w.Cites != nil && w.Intent.Version == 0 {
			b.Queue(`INSERT INTO citations (run, intent_id, handles) VALUES ($1, $2, $3)`, w.Cites.Run, w.next.ID, w.Cites.Handles)
		}
		if w.Forget {
			b.Queue(`SELECT erase_details($1, $2)`, w.next.ID, w.Intent.Receipts)
		}
		for _, br := range w.Breaks {
			b.Queue(`INSERT INTO breaks (opened_at, kind, intent_id, action, message) VALUES ($1, $2, $3, $4, $5)`,
				w.Now(), br.Kind, w.next.ID, w.next.Action, br.Message)
		}
	}
}
