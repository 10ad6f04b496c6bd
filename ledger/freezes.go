package ledger

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// historyStretch is how much of the authority chain one read looks through. No index finds its freezes,
// since every receipt would pay for one.
const historyStretch = 20_000

// FreezeReceipts reads up to limit receipts of freezes and thaws, newest first, from below a place in the
// authority chain, or with zero from its end. next is where to go on, or zero.
func (l *Ledger) FreezeReceipts(ctx context.Context, below int64, limit int) (list []Receipt, next int64, err error) {
	if below <= 0 {
		if err := l.db.row(ctx, `SELECT receipts FROM installation`).Scan(&below); err != nil {
			return nil, 0, while("reading freezes", err)
		}
	}
	next = max(0, below-historyStretch)
	list, err = collect(ctx, l.db, l.scanChained, `SELECT coalesce(`+receiptPosition+`, $1), seq, chain, body, detail, mac FROM receipts r
		WHERE chain = $2 AND seq >= $3::bigint AND seq < $4::bigint AND (body LIKE '%"outcome":"frozen"%' OR body LIKE '%"outcome":"thawed"%')
		ORDER BY seq DESC LIMIT $5`, NoPosition, receipts.AuthorityChain, next, below, limit+1)
	if len(list) > limit {
		list = list[:limit]
		next = list[limit-1].Seq
	}
	return slices.DeleteFunc(list, func(r Receipt) bool { return r.Body == nil }), next, while("reading freezes", err)
}

// Holdable reads, oldest first and without their content, up to limit of the intents that are held or
// approved, and whose actions match a pattern. One that is approved is marked as held only once a replica has tried to send it.
func (l *Ledger) Holdable(ctx context.Context, actions []string, after IntentCursor, limit int) ([]intent.Intent, error) {
	return l.queryIntents(ctx, `SELECT `+bareColumns+` FROM intents i
		WHERE state IN ('AWAITING_APPROVAL', 'APPROVED', 'EXECUTING', 'PROCESSING', 'UNKNOWN', 'ESCALATED') AND (held OR state = 'APPROVED')
			AND (proposed_at, id) > ($1, $2) AND action LIKE ANY($4::text[]) ORDER BY proposed_at, id LIMIT $3`,
		after.ProposedAt, after.ID, limit, likeAny(actions))
}

// KeyHolders reads which intent holds each of these business keys, if one does.
func (l *Ledger) KeyHolders(ctx context.Context, keys []string) (map[string]string, error) {
	holders := map[string]string{}
	return holders, while("reading business keys", l.db.query(ctx, intoMap(holders), holdersSQL, keys))
}

// Usage reads what the charges' meters hold.
func (l *Ledger) Usage(ctx context.Context, charges []authority.Charge) (authority.Usage, error) {
	usage := authority.Usage{}
	if len(charges) == 0 {
		return usage, nil
	}
	b := &pgx.Batch{}
	queueUsage(b, charges, usage)
	return usage, while("reading budgets", l.db.send(ctx, b))
}
