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

// maxWatchIDs bounds the intents that one call names.
const maxWatchIDs = 1000

// Watch calls send with each of the intents now and as it changes, until all are final. With no
// ids it follows every intent that the caller may see.
func (k *Kernel) Watch(ctx context.Context, caller authority.Actor, ids []string, send func(intent.Intent) error) error {
	if len(ids) > maxWatchIDs {
		return InvalidField("intent_ids", "it names %d intents and the limit is %d", len(ids), maxWatchIDs)
	}
	p, err := k.identify(ctx, caller)
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		return k.watchAll(ctx, caller, send)
	}
	var intents []*intent.Intent
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		in, err := k.visible(ctx, p, id)
		if err != nil {
			return err
		}
		intents = append(intents, &in)
	}
	w := k.watchers.watch(intents...)
	if w == nil {
		return fail(Exhausted, Overloaded, "this replica follows %d intents, which is the limit; call again in a second", maxWatched).after(time.Second)
	}
	defer w.stop()
	sent := map[string]int64{}
	for open := len(intents); ; intents = w.take() {
		if p, err = k.stillPrincipal(caller); err != nil {
			return err
		}
		for _, in := range intents {
			if !k.maySee(p, in) {
				return fail(NotFound, IntentNotFound, "%s may no longer see intent %s", p.ID, in.ID)
			}
			// A version with no new receipt, or one after the end, shows nothing new.
			if last, ok := sent[in.ID]; ok && (last == in.Receipts || last < 0) {
				continue
			}
			if sent[in.ID] = in.Receipts; in.State.Final() {
				sent[in.ID], open = -1, open-1
			}
			if err := send(*in); err != nil {
				return err
			}
		}
		if open == 0 {
			return nil
		}
		select {
		case <-w.changed:
		case <-k.draining.Done():
			return errStopping
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
