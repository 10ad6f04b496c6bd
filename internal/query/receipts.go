package query

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// maxSearchTiles bounds the tiles whose receipts are read for one page, which ends early after them.
const maxSearchTiles = 31

// List reads a page of one intent's receipts for whoever may see it, or of the sealed receipts that
// the caller may inspect. The cursor is a place in that chain, or else a position in the log. A zero
// cursor in return means that the page is the last.
func (q *Log) List(ctx context.Context, caller authority.Actor, f ledger.ReceiptFilter, from int64, limit int) ([]Receipt, int64, error) {
	found, next, err := q.find(ctx, caller, f, from, limit)
	if err != nil {
		return nil, 0, err
	}
	page, err := q.withUnits(ctx, found)
	return page, next, err
}

func (q *Log) find(ctx context.Context, caller authority.Actor, f ledger.ReceiptFilter, from int64, limit int) ([]ledger.Receipt, int64, error) {
	who, err := q.authority.Identify(ctx, caller)
	if err != nil {
		return nil, 0, err
	}
	if err := checkReceiptFilter(f, from); err != nil {
		return nil, 0, err
	}
	f.IDs = q.authority.IDs(f.Actor, f.Approver)
	if f.Chain != "" {
		return q.chain(ctx, who, f, from, limit)
	}
	if err := mustInspect(who); err != nil {
		return nil, 0, err
	}
	if from == 0 {
		// This lets callers see what they have just done. A log that cannot grow can still be read.
		_, _ = q.receipts.Seal(ctx)
	}
	return q.search(ctx, who, f, from, limit)
}

func checkReceiptFilter(f ledger.ReceiptFilter, from int64) error {
	if from < 0 || from > maxPosition {
		return refusal.InvalidField("page_token", "it is not one that this method returned")
	}
	for _, kind := range f.Kinds {
		if !slices.Contains(receipts.Kinds(), kind) {
			return refusal.InvalidField("kinds", "%.64q is not one of %v", kind, receipts.Kinds())
		}
	}
	return errors.Join(refusal.CheckName("principal", f.Actor), refusal.CheckName("approver", f.Approver),
		refusal.CheckName("action", f.Action), refusal.CheckName("resource", f.Resource), refusal.CheckName("unit", f.Unit))
}

func (q *Log) chain(ctx context.Context, who access.Caller, f ledger.ReceiptFilter, from int64, limit int) ([]ledger.Receipt, int64, error) {
	if err := q.checkChain(ctx, who, f.Chain); err != nil {
		return nil, 0, err
	}
	found, err := q.ledger.Chain(ctx, f, from, limit+1)
	if n := fitting(found, limit); n < len(found) {
		return found[:n], found[n].Seq, err
	}
	return found, 0, err
}

// checkChain refuses a caller who may not read a chain's receipts.
func (q *Log) checkChain(ctx context.Context, who access.Caller, chain string) error {
	switch {
	case ids.IsBatch(chain):
		return q.batches.MustSeeWhole(ctx, who, chain)
	case !ids.IsRun(chain):
		_, err := who.Intent(ctx, chain)
		return err
	case who.InspectsAll():
		return nil
	}
	// A run's receipts hold every artefact, so they are not for its participants.
	teams, err := q.authority.ChainTeams(ctx, []string{chain})
	if err == nil && !who.InspectsTeam(teams[chain]) {
		return who.Lacks(authority.Inspect)
	}
	return err
}

// fitting says how many of the receipts make a page.
func fitting(list []ledger.Receipt, limit int) int {
	size := 0
	for i, r := range list {
		if i == limit || size > memory.MaxPage {
			return i
		}
		size += len(r.Body) + len(r.Detail)
	}
	return len(list)
}

// search reads the tiles that may match in growing groups, since the first often fills the page.
func (q *Log) search(ctx context.Context, who access.Caller, f ledger.ReceiptFilter, from int64, limit int) ([]ledger.Receipt, int64, error) {
	tiles, err := q.ledger.Log().Candidates(ctx, f, from/receipts.TileWidth, maxSearchTiles+1)
	if err != nil {
		return nil, 0, err
	}
	var page []ledger.Receipt
	var next int64
	if len(tiles) > maxSearchTiles {
		tiles, next = tiles[:maxSearchTiles], tiles[maxSearchTiles]*receipts.TileWidth
	}
	for group := 1; len(tiles) > 0; group *= 2 {
		group = min(group, len(tiles))
		found, more, err := q.ledger.Log().Search(ctx, f, tiles[:group], from, max(limit, receipts.TileWidth)+1)
		if err != nil {
			return nil, 0, err
		}
		if more {
			from = found[len(found)-1].Position + 1
		}
		found, err = q.inspectable(ctx, who, found)
		if err != nil {
			return nil, 0, err
		}
		page = append(page, found...)
		if n := fitting(page, limit); n < len(page) {
			return page[:n], page[n].Position, nil
		}
		tiles = tiles[group:]
		if more {
			return page, from, nil
		}
	}
	return page, next, nil
}

// mustInspect refuses whoever may inspect nothing at all.
func mustInspect(who access.Caller) error {
	const anyAction = ""
	if !who.MayOnSomeResource(authority.Inspect, anyAction) {
		return who.Lacks(authority.Inspect)
	}
	return nil
}

// inspectable drops the receipts that the caller may not inspect. Those of no intent need the right over all of their team.
func (q *Log) inspectable(ctx context.Context, who access.Caller, list []ledger.Receipt) ([]ledger.Receipt, error) {
	if len(list) == 0 || who.InspectsAll() {
		return list, nil
	}
	chains := chainsOf(list)
	requests, err := q.ledger.Requests(ctx, chains)
	if err != nil {
		return nil, err
	}
	inspected := who.Oversight().Inspects
	var teams map[string]string
	if len(inspected) > 0 {
		teams, err = q.authority.ChainTeams(ctx, slices.DeleteFunc(chains, ids.IsIntent))
	}
	return slices.DeleteFunc(list, func(r ledger.Receipt) bool {
		if request, ok := requests[r.Chain]; ok {
			return !who.May(authority.Inspect, request)
		}
		if r.Chain == receipts.AuthorityChain && len(inspected) > 0 {
			return !inspected[q.teamOfEvent(r)]
		}
		return !inspected[teams[r.Chain]]
	}), err
}

// teamOfEvent is the one team that a receipt of the authority chain concerns, or empty.
func (q *Log) teamOfEvent(stored ledger.Receipt) string {
	r, err := receipts.Parse(stored.Body)
	if err != nil {
		return ""
	}
	active := q.authority.Bundle()
	switch r.Outcome {
	case chronicle.BreakOpened, chronicle.BreakClosed:
		return active.TeamOf(r.Action)
	case chronicle.Frozen, chronicle.Thawed:
		scope, _ := chronicle.Terms[authority.Scope](&r) // terms that cannot be read name no team
		return cmp.Or(active.TeamOf(scope.Action), active.TeamOf(scope.Target), active.TeamOf(scope.Principal))
	case chronicle.TokenCreated, chronicle.TokenRevoked:
		token, _ := chronicle.Terms[authority.Token](&r) // likewise
		return active.TeamOf(token.Principal)
	}
	return ""
}

func chainsOf(list []ledger.Receipt) []string {
	chains := make([]string, len(list))
	for i, r := range list {
		chains[i] = r.Chain
	}
	slices.Sort(chains)
	return slices.Compact(chains)
}
