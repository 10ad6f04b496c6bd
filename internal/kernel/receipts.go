package kernel

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// maxSearchTiles bounds the tiles whose receipts are read for one page, which ends early after them.
const maxSearchTiles = 31

// Receipts reads a page of one intent's receipts for whoever may see it, or of the sealed receipts that
// the caller may inspect. The cursor is a place in that chain, or else a position in the log. A zero
// cursor in return means that the page is the last.
func (k *Kernel) Receipts(ctx context.Context, caller authority.Actor, f ledger.ReceiptFilter, from int64, limit int) ([]ledger.Receipt, int64, error) {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return nil, 0, err
	}
	if err := checkReceiptFilter(f, from); err != nil {
		return nil, 0, err
	}
	f.IDs = k.idsOf(f.Actor, f.Approver)
	if f.Chain != "" {
		return k.chain(ctx, p, f, from, limit)
	}
	if err := k.mustInspect(p); err != nil {
		return nil, 0, err
	}
	if from == 0 {
		// This lets callers see what they have just done. A log that cannot grow can still be read.
		_, _ = k.receipts.Seal(ctx)
	}
	return k.search(ctx, p, f, from, limit)
}

func checkReceiptFilter(f ledger.ReceiptFilter, from int64) error {
	if from < 0 || from > maxPosition {
		return InvalidField("page_token", "it is not one that this method returned")
	}
	for _, kind := range f.Kinds {
		if !slices.Contains(receipts.Kinds(), kind) {
			return InvalidField("kinds", "%.64q is not one of %v", kind, receipts.Kinds())
		}
	}
	return errors.Join(checkName("principal", f.Actor), checkName("approver", f.Approver),
		checkName("action", f.Action), checkName("resource", f.Resource), checkName("unit", f.Unit))
}

func (k *Kernel) chain(ctx context.Context, p authority.Principal, f ledger.ReceiptFilter, from int64, limit int) ([]ledger.Receipt, int64, error) {
	// A run's receipts hold every artefact, so they are not for its participants.
	if runPattern.MatchString(f.Chain) {
		if !k.inspectsAll(p) {
			return nil, 0, lacks(p, authority.Inspect)
		}
	} else if _, err := k.visible(ctx, p, f.Chain); err != nil {
		return nil, 0, err
	}
	found, err := k.ledger.Chain(ctx, f, from, limit+1)
	if n := fitting(found, limit); n < len(found) {
		return found[:n], found[n].Seq, err
	}
	return found, 0, err
}

// fitting says how many of the receipts make a page.
func fitting(list []ledger.Receipt, limit int) int {
	size := 0
	for i, r := range list {
		if i == limit || size > maxPageBytes {
			return i
		}
		size += len(r.Body) + len(r.Detail)
	}
	return len(list)
}

// search reads the tiles that may match in growing groups, since the first often fills the page.
func (k *Kernel) search(ctx context.Context, p authority.Principal, f ledger.ReceiptFilter, from int64, limit int) ([]ledger.Receipt, int64, error) {
	tiles, err := k.ledger.Log().Candidates(ctx, f, from/receipts.TileWidth, maxSearchTiles+1)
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
		found, more, err := k.ledger.Log().Search(ctx, f, tiles[:group], from, max(limit, receipts.TileWidth)+1)
		if err != nil {
			return nil, 0, err
		}
		if more {
			from = found[len(found)-1].Position + 1
		}
		if found, err = k.inspectable(ctx, p, found); err != nil {
			return nil, 0, err
		}
		page = append(page, found...)
		if n := fitting(page, limit); n < len(page) {
			return page[:n], page[n].Position, nil
		}
		if tiles = tiles[group:]; more {
			return page, from, nil
		}
	}
	return page, next, nil
}

func (k *Kernel) inspectsAll(p authority.Principal) bool {
	return ask(k, func(g *authority.Graph, now time.Time) bool { return g.InspectsAll(p, now) })
}

// mustInspect refuses whoever may inspect nothing at all.
func (k *Kernel) mustInspect(p authority.Principal) error {
	const anyAction = ""
	if !ask(k, func(g *authority.Graph, now time.Time) bool {
		return g.MayOnSomeResource(p, authority.Inspect, anyAction, now)
	}) {
		return lacks(p, authority.Inspect)
	}
	return nil
}

// inspectable drops the receipts that p may not inspect. Those of no intent need the right over everything.
func (k *Kernel) inspectable(ctx context.Context, p authority.Principal, list []ledger.Receipt) ([]ledger.Receipt, error) {
	if len(list) == 0 || k.inspectsAll(p) {
		return list, nil
	}
	requests, err := k.ledger.Requests(ctx, chainsOf(list))
	return slices.DeleteFunc(list, func(r ledger.Receipt) bool {
		request, ok := requests[r.Chain]
		return !ok || !ask(k, func(g *authority.Graph, now time.Time) bool { return g.May(p, authority.Inspect, request, now) })
	}), err
}

func chainsOf(list []ledger.Receipt) []string {
	chains := make([]string, len(list))
	for i, r := range list {
		chains[i] = r.Chain
	}
	slices.Sort(chains)
	return slices.Compact(chains)
}
