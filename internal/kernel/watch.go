package kernel

import (
	"context"
	"maps"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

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
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	places, err := k.room.watched.take(caller, len(ids))
	if err != nil {
		return err
	}
	defer places.Release()
	var intents []*intent.Intent
	var held allowance
	for _, id := range ids {
		in, err := k.visible(ctx, p, id)
		if err != nil {
			return err
		}
		intents = append(intents, held.keep(&in))
	}
	w := k.watchers.watchSparingly(intents)
	defer w.stop()
	s := namedStream{k: k, caller: caller, send: send, sent: map[string]int64{}, open: len(intents)}
	for ; ; intents = w.take() {
		if err := s.showAll(ctx, intents); err != nil || s.open == 0 {
			return err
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

// namedStream is a Watch of intents that were named.
type namedStream struct {
	k      *Kernel
	caller authority.Actor
	send   func(intent.Intent) error
	// sent holds the number of receipts that each intent had when it was last sent, or -1 after its end.
	sent map[string]int64
	open int
}

func (s *namedStream) showAll(ctx context.Context, intents []*intent.Intent) error {
	p, err := s.k.stillPrincipal(s.caller)
	if err != nil {
		return err
	}
	var stubs []string
	for _, in := range intents {
		if isStub(in) {
			stubs = append(stubs, in.ID)
		} else if err := s.show(p, in); err != nil {
			return err
		}
	}
	if stubs == nil {
		return nil
	}
	briefs, err := s.k.ledger.Log().Briefs(ctx, stubs)
	if err != nil {
		return err
	}
	return s.k.eachWhole(ctx, s.caller, briefs, s.show)
}

func (s *namedStream) show(p authority.Principal, in *intent.Intent) error {
	if !s.k.maySee(p, in) {
		return fail(NotFound, IntentNotFound, "%s may no longer see intent %s", p.ID, in.ID)
	}
	// A version with no new receipt, or one after the end, shows nothing new.
	if last, ok := s.sent[in.ID]; ok && (last >= in.ReceiptCount || last < 0) {
		return nil
	}
	s.sent[in.ID] = in.ReceiptCount
	if in.State.Final() {
		s.sent[in.ID] = -1
		s.open--
	}
	return s.send(*in)
}

// watchAll calls send with each intent that the caller may see, when it changes. It reads no other.
func (k *Kernel) watchAll(ctx context.Context, caller authority.Actor, send func(intent.Intent) error) error {
	return k.tail(ctx, caller, nil, func(ctx context.Context, p authority.Principal, entries []ledger.Entry) error {
		reached := map[string]int64{}
		for _, e := range entries {
			reached[e.Chain] = e.Seq + 1
		}
		briefs, err := k.ledger.Log().Briefs(ctx, slices.Collect(maps.Keys(reached)))
		if err != nil {
			return err
		}
		briefs = slices.DeleteFunc(briefs, func(b ledger.Brief) bool { return !k.maySee(p, &b.Intent) })
		return k.eachWhole(ctx, caller, briefs, func(p authority.Principal, in *intent.Intent) error {
			// One that has moved on since is sent when the log gets there, so that nothing is sent twice.
			if in.ReceiptCount > reached[in.ID] || !k.maySee(p, in) {
				return nil
			}
			return send(*in)
		})
	})
}

// eachWhole reads intents for a stream, a few at a time, and shows each with who the caller is by then.
func (k *Kernel) eachWhole(ctx context.Context, caller authority.Actor, briefs []ledger.Brief, show func(authority.Principal, *intent.Intent) error) error {
	size := func(b ledger.Brief) int { return b.Size }
	return inGroups(ctx, k.room.streams, caller.ID, briefs, size, func(group []ledger.Brief) error {
		versions := map[string]int64{}
		for _, b := range group {
			versions[b.Intent.ID] = 0
		}
		whole, err := k.ledger.Newer(ctx, versions)
		if err != nil {
			return err
		}
		p, err := k.stillPrincipal(caller)
		slices.SortFunc(whole, func(a, b intent.Intent) int { return a.UpdatedAt.Compare(b.UpdatedAt) })
		for i := 0; i < len(whole) && err == nil; i++ {
			err = show(p, &whole[i])
		}
		return err
	})
}
