package kernel

import (
	"context"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
)

// room bounds the kernel's own work. The server bounds calls, and the memory package targets' replies.
type room struct {
	// These count places, which principals share.
	tails, watched, exports, plans places
	// comparisons counts places too, which targets share. One that is large needs the one place for that.
	comparisons, largeComparison *memory.Pool
	// steps counts the large intents that are parsed in the background, by target. streams counts the
	// large messages on their way to readers, by principal.
	steps, streams *memory.Pool
}

func newRoom() room {
	return room{
		tails:           places{memory.NewPool(1024, 0.25), "streams that follow the log"},
		watched:         places{memory.NewPool(100_000, 0.5), "watched intents"},
		exports:         places{memory.NewPool(6, 0.6), "exports"},
		plans:           places{memory.NewPool(3, 0.6), "plans"},
		comparisons:     memory.NewPool(4, 0.5),
		largeComparison: memory.NewPool(1, 1),
		steps:           memory.NewPool(64*memory.MiB, 0.5),
		streams:         memory.NewPool(48*memory.MiB, 0.5),
	}
}

type places struct {
	pool *memory.Pool
	what string
}

func (p places) take(caller authority.Actor, n int) (*memory.Hold, error) {
	root := authority.Root(caller.ID)
	hold, err := p.pool.Try(root, n)
	if err != nil {
		return nil, fail(Exhausted, Overloaded, "%s and its sub-agents have their share of this replica's %s; call again when one has ended", root, p.what).after(time.Second)
	}
	return hold, nil
}

// sizeOf is how many bytes an intent has that can be many.
func sizeOf(in *intent.Intent) int { return len(in.Content) + len(in.Result) }

// answerCopies is how often an intent's bytes are held while it is answered: as they are stored, opened, and encoded.
const answerCopies = 4

// groupBytes is how much a stream reads at once, and may hold without taking room.
const groupBytes = 32 * memory.KiB

// inGroups calls send with as many of the items at a time as a stream may hold. One that is larger than
// that goes alone, once there is room, so a reader that is slow holds up only its own principal.
func inGroups[T any](ctx context.Context, streams *memory.Pool, reader string, items []T, size func(T) int, send func([]T) error) error {
	for len(items) > 0 {
		n := 1
		total := size(items[0])
		for n < len(items) && total+size(items[n]) <= groupBytes {
			total += size(items[n])
			n++
		}
		err := func() error {
			if total > groupBytes {
				hold, err := streams.Take(ctx, authority.Root(reader), answerCopies*total)
				if err != nil {
					return ctx.Err()
				}
				defer hold.Release()
			}
			return send(items[:n])
		}()
		if err != nil {
			return err
		}
		items = items[n:]
	}
	return nil
}
