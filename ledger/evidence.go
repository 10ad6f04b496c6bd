package ledger

import "github.com/jackc/pgx/v5"

// queueCitedRuns reads when each cited run last narrowed, and keeps it from narrowing until this
// transaction is over. So a revision either comes after an attempt's commit, or stops it.
func queueCitedRuns(b *pgx.Batch, writes []*write, narrowed map[string]int64) {
	var ids []string
	for _, w := range writes {
		if w.Cites != nil {
			ids = append(ids, w.Cites.Run)
		}
	}
	if len(ids) > 0 {
		b.Queue(`SELECT id, narrowed FROM runs WHERE id = ANY($1) ORDER BY id FOR SHARE`, ids).Query(intoMap(narrowed))
	}
}

func queueCitations(b *pgx.Batch, created []write) {
	for _, w := range created {
		if w.Cites != nil {
			b.Queue(`INSERT INTO citations (run, intent_id, handles) VALUES ($1, $2, $3)`, w.Cites.Run, w.next.ID, w.Cites.Handles)
		}
	}
}
