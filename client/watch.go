package client

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// Wait follows an intent until it is final, through restarts of the server, and returns it with its
// Outcome. If it cannot go on, it returns the intent as last seen, and ErrUnknown with the cause.
func (c *Client) Wait(ctx context.Context, id string) (*Intent, error) {
	var last *Intent
	for intent, err := range c.Watch(ctx, id) {
		if err != nil {
			return last, err
		}
		last = intent
	}
	return last, Outcome(last)
}

// Watch gives up to 1,000 intents now and as they change, through restarts of the server, until all are
// final. States that pass quickly may be skipped. If it cannot go on, it ends with ErrUnknown and the cause.
func (c *Client) Watch(ctx context.Context, ids ...string) iter.Seq2[*Intent, error] {
	return func(yield func(*Intent, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		// open holds the intents that are not final, as last seen.
		open := map[string]*Intent{}
		for _, id := range ids {
			open[id] = nil
		}
		for len(open) > 0 {
			stream, update, err := c.openWatch(ctx, slices.Sorted(maps.Keys(open)))
			if err != nil {
				yield(nil, err)
				return
			}
			for ; err == nil; update, err = stream.Recv() {
				intent := update.GetIntent()
				// A stream that is opened again repeats what has been seen.
				if proto.Equal(intent, open[intent.GetId()]) {
					continue
				}
				open[intent.GetId()] = intent
				if Final(intent) {
					delete(open, intent.GetId())
				}
				if !yield(intent, nil) || len(open) == 0 {
					return
				}
			}
			select {
			case <-ctx.Done():
			case <-time.After(firstPause):
			}
		}
	}
}

type watchStream = grpc.ServerStreamingClient[remitv1.WatchIntentsResponse]

// openWatch also reads the first message, since only that shows whether the call was accepted.
func (c *Client) openWatch(ctx context.Context, ids []string) (stream watchStream, first *remitv1.WatchIntentsResponse, err error) {
	_, err = c.retry(ctx, repeatable, func(o grpc.CallOption) (err error) {
		stream, err = c.Intents.WatchIntents(ctx, &remitv1.WatchIntentsRequest{IntentIds: ids}, o)
		if err == nil {
			first, err = stream.Recv()
		}
		return err
	})
	if err != nil {
		return nil, nil, fmt.Errorf("%w: cannot follow intent %s: %w", ErrUnknown, strings.Join(ids, ", "), err)
	}
	return stream, first, nil
}
