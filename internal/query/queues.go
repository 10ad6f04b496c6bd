package query

import (
	"context"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

const (
	// MaxQueueLength is where the count of a queue stops.
	MaxQueueLength = 999
	// A queue is read in chunks, and no further than maxQueueRows.
	queueChunk   = MaxQueueLength + 1
	maxQueueRows = 100_000
)

// QueueLength is a count that may have been cut short.
type QueueLength struct {
	Count int
	More  bool
}

// CountQueues counts the intents and batches that wait for the caller's approval, and the escalated ones that it may see.
func (q *Intents) CountQueues(ctx context.Context, caller authority.Actor) (inbox, escalated QueueLength, err error) {
	who, err := q.authority.Identify(ctx, caller)
	if err != nil {
		return inbox, escalated, err
	}
	inbox.More, err = q.eachAwaiting(ctx, who, inbox.add)
	if err != nil {
		return inbox, escalated, err
	}
	awaited, cut, err := q.batches.Awaiting(ctx, who, "")
	if err != nil {
		return inbox, escalated, err
	}
	inbox.More = inbox.More || cut || inbox.Count+len(awaited) > MaxQueueLength
	inbox.Count = min(inbox.Count+len(awaited), MaxQueueLength)
	escalated.More, err = q.eachQueued(ctx, intent.Escalated, viewerOf(who), func(in *intent.Intent) bool { return !who.MaySee(in) || escalated.add(in) })
	return inbox, escalated, err
}

func (n *QueueLength) add(*intent.Intent) (goOn bool) {
	if n.Count == MaxQueueLength {
		return false
	}
	n.Count++
	return true
}

// eachAwaiting is eachQueued for the intents that wait for one approver.
func (q *Intents) eachAwaiting(ctx context.Context, who access.Caller, visit func(*intent.Intent) (goOn bool)) (cut bool, err error) {
	if len(who.ActionsOf(authority.Approve)) == 0 {
		return false, nil
	}
	return q.eachQueued(ctx, intent.AwaitingApproval, viewerOf(who), func(in *intent.Intent) bool { return !who.IsAwaited(in) || visit(in) })
}

// eachQueued visits the intents in a state, newest first and without their content. cut says that it did not reach the end.
func (q *Intents) eachQueued(ctx context.Context, state intent.State, viewer *ledger.Viewer, visit func(*intent.Intent) (goOn bool)) (cut bool, err error) {
	var ids ledger.IDs
	if viewer != nil {
		ids = q.authority.IDs(viewer.Party)
	}
	var after ledger.IntentCursor
	for range maxQueueRows / queueChunk {
		chunk, err := q.ledger.Queue(ctx, state, viewer, ids, after, queueChunk)
		if err != nil {
			return false, err
		}
		for i := range chunk {
			if !visit(&chunk[i]) {
				return true, nil
			}
			after = ledger.IntentCursor{ProposedAt: chunk[i].ProposedAt, ID: chunk[i].ID}
		}
		if len(chunk) < queueChunk {
			return false, nil
		}
	}
	return true, nil
}
