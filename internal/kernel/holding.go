package kernel

import (
	"context"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
)

// holding is the memory that a turn has taken. Large params are kept parsed only while there is room for
// that, and never while an attempt is out.
type holding struct {
	// tab is that of the request that began the turn, which stays open until the turn ends.
	tab *memory.Tab
	// incoming is the room for the reply to an attempt while it is read, and reply afterwards.
	incoming *memory.Reply
	reply    *memory.Hold
}

// outliveCall has the turn keep its request's room, less that for parsing. The caller must close t.held.tab.
func (t *turn) outliveCall(ctx context.Context) {
	t.held.tab = memory.TabOf(ctx).Share()
	t.dropParsed()
	// The content is held as it is stored, and opened, and in the answer.
	t.held.tab.Settle(3 * t.in.Size())
}

func (t *turn) parsedCost() int {
	cost := memory.JSONCost(t.in.Content)
	if t.def.HasFacts() {
		return 2 * cost // a decision binds the params again, with fresh facts
	}
	return cost
}

func (t *turn) dropParsed() {
	if t.parsedCost() > memory.Small {
		t.instance = nil
	}
}

// completeInRoom reads a large content that was left out of a read of many intents, once there is room to hold it.
func (t *turn) completeInRoom(ctx context.Context) (done func(), err error) {
	if t.in.UnreadBytes == 0 {
		return func() {}, nil
	}
	// It is held as it is stored, and opened, and on its way to the target.
	hold, err := t.k.contents.Take(ctx, t.share(), 3*t.in.UnreadBytes)
	if err != nil {
		return nil, err
	}
	if err := t.k.Ledger.Complete(ctx, &t.in); err != nil {
		hold.Release()
		return nil, err
	}
	return hold.Release, nil
}

// roomToParse waits until a step in the background may open its intent.
func (t *turn) roomToParse(ctx context.Context) (done func(), err error) {
	cost := t.parsedCost()
	if cost <= memory.Small {
		return func() {}, nil
	}
	hold, err := t.k.parsing.Take(ctx, t.share(), cost)
	if err != nil {
		return nil, err
	}
	return func() {
		t.instance = nil
		hold.Release()
	}, nil
}

// withRoomForReply gives the context for an attempt. The caller must call releaseReply.
func (t *turn) withRoomForReply(ctx context.Context) context.Context {
	ctx, t.held.incoming = memory.ForReply(ctx, t.share())
	// Without a readback the reply is the only word on the outcome. With one, the doubt must be recorded
	// on time, before recovery could close the attempt.
	if !t.def.Rules.Readback {
		t.held.incoming.AllowOvertime(t.k.Jobs.UntilAbandon())
	}
	return ctx
}

// classify says what the reply to an attempt means, once there is room to parse it.
func (t *turn) classify(reply connector.Reply) intent.Reply {
	t.held.reply = t.held.incoming.Arrived(len(reply.Body))
	cost := 0
	if t.def.Spec.Replies != nil || t.def.Spec.Status != nil || t.def.Spec.Poll != "" { // nothing else looks into the reply
		cost = memory.JSONCost(reply.Body)
	}
	if t.instance == nil {
		cost += t.parsedCost()
		defer func() { t.instance = nil }()
	}
	parsing, err := memory.Parsing(t.k.Jobs.UntilAbandon(), t.share(), cost)
	defer parsing.Release()
	if err == nil {
		err = t.open()
	}
	if err != nil {
		// The target may have taken the request, so no passing of time closes this attempt.
		return intent.Reply{Outcome: intent.OutcomeUnknown, ServerError: true, Message: "the reply could not be judged: " + err.Error()}
	}
	return t.instance.Classify(t.k.Jobs.UntilAbandon(), reply)
}

// passReplyOn leaves the reply's room to the caller who is about to get all of it.
func (t *turn) passReplyOn() {
	if t.held.tab != nil {
		t.held.tab.Adopt(t.held.reply)
		t.held.reply = nil
	}
}

func (t *turn) releaseReply() {
	if t.held.incoming != nil {
		t.held.incoming.Release()
	}
	t.held.reply.Release()
}

// share is the owner whose room the turn uses.
func (t *turn) share() string { return t.k.Authority.ShareOf(t.in.Target) }
