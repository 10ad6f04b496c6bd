package query

import (
	"context"

	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/watch"
)

// inGroups calls send with as many of the items at a time as a stream may hold. One that is larger than
// that goes alone, once there is room, so a reader that is slow holds up only its own principal.
func inGroups[T any](ctx context.Context, streams *memory.Pool, reader string, items []T, size func(T) int, send func([]T) error) error {
	for len(items) > 0 {
		n := 1
		total := size(items[0])
		for n < len(items) && total+size(items[n]) <= watch.StreamBytes {
			total += size(items[n])
			n++
		}
		err := func() error {
			if total > watch.StreamBytes {
				hold, err := streams.Take(ctx, reader, memory.AnswerCost(total))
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
