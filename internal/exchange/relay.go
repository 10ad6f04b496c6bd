package exchange

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

const (
	// InboxPrefix and a principal's id name the stream that it reads.
	InboxPrefix = "remit:inbox:"
	// InboxLength is about how many entries that stream keeps.
	InboxLength = 100_000

	// One pass takes this many runs, and this many deliveries of each.
	relayRuns, relayPage = 100, 500
	relayLease           = 5 * time.Second
)

// Relay publishes deliveries to Redis, at least once. It reads nothing from there.
type Relay struct {
	x     *Exchange
	redis *redis.Client
}

// Relay prepares a relay to the Redis at a URL.
func (x *Exchange) Relay(address string) (*Relay, error) {
	client, err := RedisClient(address)
	if err != nil {
		return nil, err
	}
	return &Relay{x, client}, nil
}

// RedisClient prepares a client for a redis:// or rediss:// URL. It connects on first use.
func RedisClient(address string) (*redis.Client, error) {
	options, err := redis.ParseURL(address)
	if malformed, ok := errors.AsType[*url.Error](err); ok {
		err = malformed.Err // the whole error quotes the password
	}
	if err != nil {
		return nil, fmt.Errorf("reading the Redis URL, which should be like redis://127.0.0.1:6379: %w", err)
	}
	options.ContextTimeoutEnabled = true
	return redis.NewClient(options), nil
}

// Close disconnects.
func (r *Relay) Close() error { return r.redis.Close() }

// Pass publishes some of what is waiting. What it leaves unfinished, any relay takes up after the lease.
func (r *Relay) Pass(ctx context.Context) error {
	// While Redis is away, nothing is leased.
	if err := r.redis.Ping(ctx).Err(); err != nil {
		return fmt.Errorf("reaching Redis: %w", err)
	}
	waiting, err := r.x.ledger.ClaimUnrelayed(ctx, relayRuns, relayLease)
	for _, w := range waiting {
		err = errors.Join(err, r.publish(ctx, w))
	}
	return err
}

func (r *Relay) publish(ctx context.Context, w ledger.Unrelayed) error {
	var page []run.Delivery
	err := r.x.with(ctx, w.Run, func(h *Held) error {
		all := h.Deliveries()
		page = all[min(w.Relayed, len(all)):min(w.Relayed+relayPage, len(all))]
		return nil
	})
	if err != nil {
		return err
	}
	pipe := r.redis.Pipeline()
	for _, d := range page {
		fields, objects := EnvelopeOf(d)
		for name, object := range objects {
			fields[name] = string(object)
		}
		pipe.XAdd(ctx, &redis.XAddArgs{Stream: InboxPrefix + d.Reader, MaxLen: InboxLength, Approx: true, Values: fields})
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("publishing to Redis: %w", err)
	}
	return r.x.ledger.MarkRelayed(ctx, w.Run, w.Relayed+len(page))
}
