package ledger

import (
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// Some facts about authority are stored only in receipts. Each version adds at least one receipt to the
// authority chain, so a search for those of version v can begin at seq v-1, and is short however long the chain is.

// queueDelegated reads the grants that were delegated after a version and had not expired by a time.
// Release 1 gave no end to those that rest on a provider's word, so they get one from their receipt's time.
func (n *News) queueDelegated(b *pgx.Batch, after int64, stale time.Time) {
	b.Queue(`SELECT g.body, CASE WHEN g.body NOT LIKE '%"vouched_until":%' AND g.body LIKE ANY('{%claim%,%spiffe:%}') THEN (
			SELECT time FROM receipts r WHERE chain = $3 AND seq >= g.version - 1
				AND position(convert_to('"subject":"' || g.name || '"', 'UTF8') IN r.body) > 0 ORDER BY seq LIMIT 1) END
		FROM delegated_grants g WHERE version > $1 AND (expires IS NULL OR expires > $2)`,
		after, stale, receipts.AuthorityChain).Query(into(&n.Delegated, scanDelegated))
}

func scanDelegated(row pgx.CollectableRow) (authority.Grant, error) {
	var grant authority.Grant
	var body []byte
	var made *time.Time
	if err := row.Scan(&body, &made); err != nil {
		return grant, err
	}
	if made == nil {
		// A grant that needs the time and has no receipt has ended.
		made = &time.Time{}
	}
	err := json.Unmarshal(body, &grant)
	grant.FillVouchedUntil(*made)
	return grant, err
}

// queueActivation reads the terms of the latest bundle that became active after a version, if one did.
func (n *News) queueActivation(b *pgx.Batch, after int64) {
	b.Queue(`SELECT r.body FROM (SELECT version, time FROM activations WHERE version > $1 ORDER BY version DESC LIMIT 1) a,
		LATERAL (SELECT body FROM receipts WHERE chain = $2 AND seq >= a.version - 1 AND time = a.time
			AND body LIKE '%"outcome":"bundle_applied"%' ORDER BY seq LIMIT 1) r`, after, receipts.AuthorityChain).Query(func(rows pgx.Rows) error {
		var body []byte
		_, err := pgx.ForEachRow(rows, []any{&body}, func() error {
			var receipt struct{ Terms authority.Activation }
			n.Activated = &receipt.Terms
			return json.Unmarshal(body, &receipt)
		})
		return err
	})
}
