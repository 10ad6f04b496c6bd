package memory

import "context"

// gatheringCopies allows for a buffer that is copied as it grows.
const gatheringCopies = 2

var (
	// gathering holds a message of 16 MiB in one share.
	gathering = NewPool(48*MiB, 2.0/3)
	// lane lets one message at a time grow without room, so that half-read ones cannot wait for each other for good.
	lane = NewPool(1, 1)
)

// Gathering is the room for a message whose length, and perhaps whose call, is known only at its end.
// Unlike Metered it takes no more than has arrived, so many middling replies are read at once under a
// high limit. Its holder calls Expect for the whole message, and then Release.
type Gathering struct {
	Owner      string
	hold, lane *Hold
}

// Grow waits for room for size bytes. After an error, keep no more of the message.
func (g *Gathering) Grow(ctx context.Context, size int) (err error) {
	if size <= smallReply || g.lane != nil {
		return nil
	}
	cost := gatheringCopies * size
	// A read may hold room for its reply already, so it must not wait here. It can hang up and ask again.
	if r, _ := ctx.Value(replyKey{}).(*Reply); r != nil && r.repeatable {
		return Expect(ctx, cost, 2*cost)
	}
	if g.hold == nil {
		g.hold = gathering.Force(g.Owner, 0)
	}
	if g.hold.Grow(cost) != nil {
		g.lane, err = lane.Take(ctx, g.Owner, 1)
	}
	return err
}

// Holds reports whether the message is large enough to have taken room.
func (g *Gathering) Holds() bool { return g.hold != nil }

// Release gives the room back, and readies g for another message.
func (g *Gathering) Release() {
	g.hold.Release()
	g.lane.Release()
	g.hold = nil
	g.lane = nil
}
