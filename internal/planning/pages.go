package planning

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/ledger"
)

// listedReceipts is how many ids of its receipts a team's plan holds at once.
const listedReceipts = 500_000

// page is a piece of history, and how far a plan has got once it is replayed.
type page struct {
	records     []ledger.Recorded
	done, total int64
}

// readAll walks through every receipt.
func (p *planner) readAll(ctx context.Context, take func(page) error) (err error) {
	for left := p.whole; left.First < left.End; {
		var records []ledger.Recorded
		records, left, err = p.read(ctx, left)
		if err != nil {
			return err
		}
		if err := take(page{records, left.First - p.whole.First, p.whole.End - p.whole.First}); err != nil {
			return err
		}
	}
	return nil
}

// readTeam lists the receipts that matter to a team, and reads only those. Its progress counts the team's own decisions.
func (p *planner) readTeam(ctx context.Context, take func(page) error) error {
	var next page
	for left := p.whole; ; {
		ids, decisions, err := p.service.ledger.ReceiptsOf(ctx, p.Actions(), left, listedReceipts, authority.AllOfTeam(p.team))
		if err != nil {
			return err
		}
		next.total = next.done + decisions
		last := len(ids) < listedReceipts
		for len(ids) > 0 {
			var rest ledger.Stretch
			next.records, rest, err = p.service.ledger.HistoryAt(ctx, ids[:min(len(ids), historyPage)], p.since)
			if err != nil {
				return err
			}
			next.done += p.ownDecisions(next.records)
			if err := take(next); err != nil {
				return err
			}
			read, _ := slices.BinarySearch(ids, rest.First)
			ids = ids[read:]
			left.First = rest.First
		}
		if last {
			return nil
		}
	}
}

func (p *planner) ownDecisions(records []ledger.Recorded) (count int64) {
	for _, r := range records {
		if r.Intent != nil && p.Concerns(r.Intent) {
			count++
		}
	}
	return count
}
