package exchange

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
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

	// maxRemembered bounds what a relay knows beyond the ledger. Forgetting it only causes repeats.
	maxRemembered = 100_000
)

// Relay publishes deliveries to Redis, at least once. It reads nothing from there.
type Relay struct {
	x     *Exchange
	redis *redis.Client

	// The ledger has one count for each run, which cannot pass a delivery that an inbox refuses. These keep
	// that inbox from holding up the run's other readers, and from filling their inboxes with repeats.
	published map[posting]bool
	refusing  map[string]bool
}

// posting names a delivery.
type posting struct {
	handle, reader string
}

func postingOf(d run.Delivery) posting { return posting{d.Handle, d.Reader} }

// Relay prepares a relay to the Redis at a URL.
func (x *Exchange) Relay(address string) (*Relay, error) {
	client, err := RedisClient(address)
	if err != nil {
		return nil, err
	}
	return &Relay{x: x, redis: client, published: map[posting]bool{}, refusing: map[string]bool{}}, nil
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
// One pass runs at a time.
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
	var waiting []run.Delivery
	err := r.x.with(ctx, w.Run, func(h *Held) error {
		all := h.Deliveries()
		waiting = slices.Clone(all[min(w.Relayed, len(all)):])
		return nil
	})
	if err != nil {
		return err
	}
	if len(r.published)+len(r.refusing) > maxRemembered {
		clear(r.published)
		clear(r.refusing)
	}
	if err := r.add(ctx, r.page(waiting)); err != nil {
		return fmt.Errorf("publishing to Redis: %w", err)
	}
	done := 0
	for done < len(waiting) && r.published[postingOf(waiting[done])] {
		delete(r.published, postingOf(waiting[done]))
		done++
	}
	return r.x.ledger.MarkRelayed(ctx, w.Run, w.Relayed+done)
}

// page picks what to publish next. An inbox that refuses gets one try, so that it cannot fill the page.
func (r *Relay) page(waiting []run.Delivery) []run.Delivery {
	var page []run.Delivery
	tried := map[string]bool{}
	for _, d := range waiting {
		if len(page) == relayPage {
			break
		}
		if r.published[postingOf(d)] || r.refusing[d.Reader] && tried[d.Reader] {
			continue
		}
		tried[d.Reader] = true
		page = append(page, d)
	}
	return page
}

// add writes deliveries to their inboxes, and notes how each has fared.
func (r *Relay) add(ctx context.Context, page []run.Delivery) error {
	pipe := r.redis.Pipeline()
	added := make([]*redis.StringCmd, len(page))
	for i, d := range page {
		fields, objects := EnvelopeOf(d)
		for name, object := range objects {
			fields[name] = string(object)
		}
		added[i] = pipe.XAdd(ctx, &redis.XAddArgs{Stream: InboxPrefix + d.Reader, MaxLen: InboxLength, Approx: true, Values: fields})
	}
	_, err := pipe.Exec(ctx)
	for i, d := range page {
		// Only an entry's id shows that Redis took it.
		if added[i].Val() == "" {
			r.refusing[d.Reader] = true
			continue
		}
		r.published[postingOf(d)] = true
		delete(r.refusing, d.Reader)
	}
	return err
}
