package query

import (
	"context"
	"maps"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/watch"
	"github.com/remit/remit/ledger"
)

// maxWatchIDs bounds the intents that one call names.
const maxWatchIDs = 1000

// Watch calls send with each of the intents now and as it changes, until all are final. With no
// ids it follows every intent that the caller may see.
func (q *Intents) Watch(ctx context.Context, caller authority.Actor, intentIDs []string, send func(intent.Intent) error) error {
	if len(intentIDs) > maxWatchIDs {
		return refusal.InvalidField("intent_ids", "it names %d intents and the limit is %d", len(intentIDs), maxWatchIDs)
	}
	who, err := q.authority.Identify(ctx, caller)
	if err != nil {
		return err
	}
	if len(intentIDs) == 0 {
		return q.watchAll(ctx, caller, send)
	}
	intentIDs = slices.Compact(slices.Sorted(slices.Values(intentIDs)))
	places, err := q.watched.Take(caller, len(intentIDs))
	if err != nil {
		return err
	}
	defer places.Release()
	var intents []*intent.Intent
	var held watch.Allowance
	for _, id := range intentIDs {
		in, err := who.Intent(ctx, id)
		if err != nil {
			return err
		}
		intents = append(intents, held.Keep(&in))
	}
	w := q.watchers.Many(intents)
	defer w.Stop()
	stream := namedStream{query: q, caller: caller, send: send, sent: map[string]int64{}, open: len(intents)}
	for ; ; intents = w.Take() {
		if err := stream.showAll(ctx, intents); err != nil || stream.open == 0 {
			return err
		}
		select {
		case <-w.Changed():
		case <-q.log.jobs.UntilDrain().Done():
			return refusal.ErrStopping
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// namedStream is a Watch of intents that were named.
type namedStream struct {
	query  *Intents
	caller authority.Actor
	send   func(intent.Intent) error
	// sent holds the number of receipts that each intent had when it was last sent, or -1 after its end.
	sent map[string]int64
	open int
}

func (stream *namedStream) showAll(ctx context.Context, intents []*intent.Intent) error {
	who, err := stream.query.authority.StillSignedIn(stream.caller)
	if err != nil {
		return err
	}
	var stubs []string
	for _, in := range intents {
		if watch.IsStub(in) {
			stubs = append(stubs, in.ID)
		} else if err := stream.show(who, in); err != nil {
			return err
		}
	}
	if stubs == nil {
		return nil
	}
	briefs, err := stream.query.ledger.Log().Briefs(ctx, stubs)
	if err != nil {
		return err
	}
	return stream.query.eachWhole(ctx, stream.caller, briefs, stream.show)
}

func (stream *namedStream) show(who access.Caller, in *intent.Intent) error {
	if !who.MaySee(in) {
		return refusal.New(refusal.NotFound, refusal.IntentNotFound, "%s may no longer see intent %s", who.ID, in.ID)
	}
	// A version with no new receipt, or one after the end, shows nothing new.
	if last, ok := stream.sent[in.ID]; ok && (last >= in.ReceiptCount || last < 0) {
		return nil
	}
	stream.sent[in.ID] = in.ReceiptCount
	if in.State.Final() {
		stream.sent[in.ID] = -1
		stream.open--
	}
	return stream.send(*in)
}

// watchAll calls send with each intent that the caller may see, when it changes. It reads no other.
func (q *Intents) watchAll(ctx context.Context, caller authority.Actor, send func(intent.Intent) error) error {
	return q.log.tail(ctx, caller, nil, func(ctx context.Context, who access.Caller, entries []ledger.Entry) error {
		reached := map[string]int64{}
		for _, e := range entries {
			reached[e.Chain] = e.Seq + 1
		}
		briefs, err := q.ledger.Log().Briefs(ctx, slices.Collect(maps.Keys(reached)))
		if err != nil {
			return err
		}
		briefs = slices.DeleteFunc(briefs, func(b ledger.Brief) bool { return !who.MaySee(&b.Intent) })
		return q.eachWhole(ctx, caller, briefs, func(who access.Caller, in *intent.Intent) error {
			// One that has moved on since is sent when the log gets there, so that nothing is sent twice.
			if in.ReceiptCount > reached[in.ID] || !who.MaySee(in) {
				return nil
			}
			return send(*in)
		})
	})
}

// eachWhole reads intents for a stream, a few at a time, and shows each with who the caller is by then.
func (q *Intents) eachWhole(ctx context.Context, caller authority.Actor, briefs []ledger.Brief, show func(access.Caller, *intent.Intent) error) error {
	size := func(b ledger.Brief) int { return b.Size }
	return inGroups(ctx, q.log.streams, q.authority.ShareOf(caller.ID), briefs, size, func(group []ledger.Brief) error {
		versions := map[string]int64{}
		for _, b := range group {
			versions[b.Intent.ID] = 0
		}
		whole, err := q.ledger.Newer(ctx, versions)
		if err != nil {
			return err
		}
		who, err := q.authority.StillSignedIn(caller)
		slices.SortFunc(whole, func(a, b intent.Intent) int { return a.UpdatedAt.Compare(b.UpdatedAt) })
		for i := 0; i < len(whole) && err == nil; i++ {
			err = show(who, &whole[i])
		}
		return err
	})
}
