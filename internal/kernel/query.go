package kernel

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

// A page is read in chunks. It ends early after maxChunks, when the caller may see little of what it
// passes, or at maxPageBytes, which keeps it inside a gRPC client's default limit.
const (
	chunkSize    = 100
	maxChunks    = 50
	maxPageBytes = 1 << 20
)

// Intents reads a page of the intents that the caller may see. A zero cursor means that it is the last.
func (k *Kernel) Intents(ctx context.Context, caller authority.Actor, f ledger.IntentFilter, after ledger.IntentCursor, limit int) ([]intent.Intent, ledger.IntentCursor, error) {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return nil, after, err
	}
	for field, text := range map[string]string{"action": f.Action, "resource": f.Resource, "principal": f.Party, "approver": f.Approver, "unit": f.Unit, "page_token": after.ID} {
		if err := checkName(field, text); err != nil {
			return nil, after, err
		}
	}
	if seen := ask(k, func(g *authority.Graph, now time.Time) []string { return g.ActionsSeen(p, now) }); !slices.Contains(seen, "*") {
		f.Viewer = &ledger.Viewer{Party: p.ID, Actions: seen}
	}
	f.IDs = k.idsOf(f.Party, f.Approver, p.ID)
	return k.pageOfIntents(ctx, f, after, limit, func(in *intent.Intent) bool { return k.maySee(p, in) })
}

func (k *Kernel) pageOfIntents(ctx context.Context, f ledger.IntentFilter, after ledger.IntentCursor, limit int, shown func(*intent.Intent) bool) ([]intent.Intent, ledger.IntentCursor, error) {
	var page []intent.Intent
	// Most callers may see all that they ask for, so the first chunk is no longer than the page.
	size, length := 0, min(limit, chunkSize)
	for range maxChunks {
		chunk, err := k.ledger.Intents(ctx, f, after, length+1)
		if err != nil {
			return nil, after, err
		}
		for _, in := range chunk {
			if shown(&in) {
				if len(page) == limit || size > maxPageBytes {
					return page, after, nil
				}
				page, size = append(page, in), size+len(in.Content)+len(in.Result)
			}
			after = ledger.IntentCursor{ProposedAt: in.ProposedAt, ID: in.ID}
		}
		if len(chunk) <= length {
			return page, ledger.IntentCursor{}, nil
		}
		length = chunkSize
	}
	return page, after, nil
}

// Offer is an action and the caller's rights over it.
type Offer struct {
	Action *action.Action
	Rights []authority.Right
}

// Actions lists the actions that the caller holds some right over, by name.
func (k *Kernel) Actions(ctx context.Context, caller authority.Actor) ([]Offer, error) {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	actions := k.edition().bundle.Actions
	names := slices.Sorted(maps.Keys(actions))
	rights := ask(k, func(g *authority.Graph, now time.Time) map[string][]authority.Right {
		return g.RightsOver(p, names, now)
	})
	var offers []Offer
	for _, name := range names {
		if len(rights[name]) > 0 {
			offers = append(offers, Offer{Action: actions[name], Rights: rights[name]})
		}
	}
	return offers, nil
}
