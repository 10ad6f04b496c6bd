package outbox

import (
	"context"
	_ "embed" // for the scripts
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/refusal"
)

const (
	group = "remit"
	// lease is how long a replica may hold an entry. It outlasts entryTimeout.
	lease = 15 * time.Second
	// releaseTimeout is short because a replica that is stopping waits for it. The lease covers a failure.
	releaseTimeout = time.Second
)

var (
	//go:embed take.lua
	takeSource string
	takeScript = redis.NewScript(takeSource)

	//go:embed settle.lua
	settleSource string
	settleScript = redis.NewScript(settleSource)
)

// The reasons why there is no entry to take.
var (
	errEmpty = errors.New("the outbox is empty")
	errHeld  = errors.New("another replica holds the outbox's oldest entry")
)

// streams is one replica's hold on the outboxes in Redis. Each of its calls is safe to repeat, which the
// client does when a reply is lost.
type streams struct {
	redis *redis.Client
	// consumer is the replica's name in the group. It is listed there only while it holds an entry.
	consumer string
}

// waiting picks the names whose outbox has entries, or cannot be read. Taking from it then gives the cause.
func (s streams) waiting(ctx context.Context, names []string) ([]string, error) {
	if err := s.redis.Ping(ctx).Err(); err != nil {
		return nil, fmt.Errorf("reaching Redis: %w", err)
	}
	pipe := s.redis.Pipeline()
	lengths := make([]*redis.IntCmd, len(names))
	for i, name := range names {
		lengths[i] = pipe.XLen(ctx, authority.OutboxPrefix+name)
	}
	_, err := pipe.Exec(ctx)
	if _, answered := errors.AsType[redis.Error](err); err != nil && !answered {
		return nil, fmt.Errorf("reaching Redis: %w", err)
	}
	var waiting []string
	for i, length := range lengths {
		if length.Val() > 0 || length.Err() != nil {
			waiting = append(waiting, names[i])
		}
	}
	return waiting, nil
}

// take holds the oldest entry of an outbox for the length of the lease.
func (s streams) take(ctx context.Context, name string) (entry, error) {
	keys := []string{authority.OutboxPrefix + name}
	// Redis needs seconds to measure a huge entry, and a client that gave up sooner would ask again and again.
	patient := s.redis.WithTimeout(entryTimeout)
	reply, err := takeScript.Run(ctx, patient, keys, group, s.consumer, lease.Milliseconds(), maxEntryBytes, maxFields, refusal.MaxName).StringSlice()
	switch {
	case err != nil:
		return entry{}, fmt.Errorf("taking an entry: %w", err)
	case reply[0] == "empty":
		return entry{}, errEmpty
	case reply[0] == "held":
		return entry{}, errHeld
	}
	return entry{id: reply[1], pairs: reply[2:], cut: reply[0] == "cut"}, nil
}

// settle removes an entry, after it has put the notice, if any, into the sender's inbox. It does nothing
// if the entry has passed to another replica.
func (s streams) settle(ctx context.Context, name string, e entry, n *notice) error {
	keys := []string{authority.OutboxPrefix + name}
	args := []any{group, s.consumer, e.id, exchange.InboxLength}
	if n != nil {
		keys = append(keys, exchange.InboxPrefix+name)
		for _, text := range n.pairs(name, e, time.Now()) {
			args = append(args, text)
		}
	}
	if err := settleScript.Run(ctx, s.redis, keys, args...).Err(); err != nil {
		return fmt.Errorf("settling it in %v: %w", keys, err)
	}
	return nil
}

// release leaves the entry that this replica holds to whichever tries next. Otherwise a replica that
// has lost the database would keep it from those that have not.
func (s streams) release(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	s.redis.XGroupDelConsumer(ctx, authority.OutboxPrefix+name, group, s.consumer)
}
