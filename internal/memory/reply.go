package memory

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// smallReply is the length up to which a reply takes no room.
	smallReply = 32 * KiB
	// readPatience is how long a read keeps its target waiting before it hangs up.
	readPatience = 250 * time.Millisecond
)

// replies belongs to the process. A target that is slow can hold only its share of it.
var replies = NewPool(64*MiB, 0.4)

// Reply is the room for the bytes of one reply from a target. Whoever calls a connector puts one in the
// context, and the connector calls Expect before it reads.
//
// An attempt cannot be repeated, so its reply waits on the wire until there is room. A read can, so it
// hangs up, and Read asks again once it has the room. That wait uses none of the target's timeout.
type Reply struct {
	owner      string
	repeatable bool
	// overtime, if set, bounds a reply that has had to wait, in place of its call's deadline.
	overtime context.Context
	waited   atomic.Bool

	mu     sync.Mutex
	hold   *Hold
	closed bool
	// peak is the most that was asked for. lacked is what a read should have before it asks again.
	peak, lacked int
}

type replyKey struct{}

// ForReply returns a context for a call that is made only once. The caller must release the Reply.
func ForReply(ctx context.Context, owner string) (context.Context, *Reply) {
	r := &Reply{owner: owner}
	return context.WithValue(ctx, replyKey{}, r), r
}

// AllowOvertime lets a reply that has had to wait for room be read after its call's deadline, for at most
// maxOvertime and while alive lasts.
func (r *Reply) AllowOvertime(alive context.Context) { r.overtime = alive }

const maxOvertime = 5 * time.Minute

// Reading gives the context for reading the reply to a call. It ends with ctx, but for overtime.
func Reading(ctx context.Context) (context.Context, context.CancelFunc) {
	r, _ := ctx.Value(replyKey{}).(*Reply)
	if r == nil || r.overtime == nil {
		return ctx, func() {}
	}
	reading, end := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		defer end()
		if !r.waited.Load() {
			return
		}
		select {
		case <-reading.Done():
		case <-r.overtime.Done():
		case <-time.After(maxOvertime):
		}
	})
	return reading, func() {
		stop()
		end()
	}
}

// Expect makes room for size bytes of a reply, which may grow to atMost. After an error, read no more of it.
func Expect(ctx context.Context, size, atMost int) error {
	r, _ := ctx.Value(replyKey{}).(*Reply)
	if r == nil || size <= smallReply {
		return nil
	}
	err := r.makeRoom(ctx, size, atMost)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peak = max(r.peak, size)
	if err != nil {
		r.lacked = max(r.lacked, atMost)
	}
	return err
}

func (r *Reply) makeRoom(ctx context.Context, size, atMost int) error {
	held, err := r.grow(size)
	if held {
		return err
	}
	var hold *Hold
	if r.repeatable {
		hold, err = replies.TakeWithin(ctx, readPatience, r.owner, size)
	} else {
		// It could not wait for more later, while holding some.
		hold, err = replies.Try(r.owner, atMost)
		if err != nil {
			r.waited.Store(true)
			hold, err = replies.Take(ctx, r.owner, atMost)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// A connector's goroutine may outlive its call.
	if r.closed || r.hold != nil {
		hold.Release()
	} else {
		r.hold = hold
	}
	return err
}

func (r *Reply) grow(size int) (held bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hold == nil {
		return false, nil
	}
	return true, r.hold.Grow(size)
}

// Arrived ends the reading, and keeps room for a reply of this length until the Hold is released.
func (r *Reply) Arrived(length int) *Hold {
	r.mu.Lock()
	defer r.mu.Unlock()
	hold := r.hold
	r.hold = nil
	r.closed = true
	switch {
	case length <= smallReply:
		hold.Release()
		return nil
	case hold == nil:
		return replies.Force(r.owner, length)
	}
	hold.Resize(length)
	return hold
}

// Release gives back the room of a reply that is not kept.
func (r *Reply) Release() { r.Arrived(0) }

// Reader makes one kind of read again and again, and learns how much room its replies need. The zero value is ready.
type Reader struct {
	mu    sync.Mutex
	usual int
}

// Read calls ask, which returns its reply's length, until a call has not lacked room. forget drops
// the reply of one that has. Read returns the last reply's room.
// The only error is ErrFull, if there is none before waiting ends.
func (reader *Reader) Read(ctx, waiting context.Context, owner string, ask func(context.Context) (length int), forget func()) (*Hold, error) {
	for need := reader.expected(); ; {
		r := &Reply{owner: owner, repeatable: true}
		if need > 0 {
			var err error
			r.hold, err = replies.Take(waiting, owner, need)
			if err != nil {
				return nil, err
			}
		}
		length, lacked := reader.try(ctx, r, ask)
		if lacked == 0 {
			return r.Arrived(length), nil
		}
		forget()
		r.Release()
		need = max(lacked, 2*need)
	}
}

func (reader *Reader) try(ctx context.Context, r *Reply, ask func(context.Context) int) (length, lacked int) {
	returned := false
	defer func() {
		if !returned {
			r.Release()
		}
	}()
	length = ask(context.WithValue(ctx, replyKey{}, r))
	returned = true
	// Not every connector can tell the length beforehand.
	_ = Expect(context.WithValue(ctx, replyKey{}, r), length, length)
	r.mu.Lock()
	defer r.mu.Unlock()
	reader.mu.Lock()
	defer reader.mu.Unlock()
	if length > smallReply {
		reader.usual = r.peak
	} else if r.lacked == 0 {
		reader.usual = 0
	}
	return length, r.lacked
}

func (reader *Reader) expected() int {
	reader.mu.Lock()
	defer reader.mu.Unlock()
	return reader.usual
}

// Metered calls Expect as a body of unknown length is read. copies is how often each byte is held.
func Metered(ctx context.Context, body io.Reader, limit, copies int) io.Reader {
	return &metered{ctx: ctx, body: body, limit: limit, copies: copies}
}

type metered struct {
	ctx                 context.Context
	body                io.Reader
	limit, copies, read int
}

func (m *metered) Read(p []byte) (int, error) {
	if m.read > smallReply {
		if err := Expect(m.ctx, min(m.read, m.limit)*m.copies, m.limit*m.copies); err != nil {
			return 0, err
		}
	}
	n, err := m.body.Read(p[:min(len(p), Small)])
	m.read += n
	return n, err
}
