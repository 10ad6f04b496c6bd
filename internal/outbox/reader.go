package outbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/internal/topology/run"
)

const (
	// pollEvery is how soon an entry is noticed.
	pollEvery = 100 * time.Millisecond
	// maxPause is the longest wait between two tries of an entry.
	maxPause = 5 * time.Second
	// entryTimeout bounds one try.
	entryTimeout = 10 * time.Second
	// maxAtOnce bounds the entries that a replica holds, each from another outbox.
	maxAtOnce = 16
)

// errClosed says that an outbox's name no longer stands for the same sender.
var errClosed = errors.New("the outbox is no longer read")

// Send admits envelopes to a run, or refuses them.
type Send func(ctx context.Context, caller authority.Actor, runID, task string, envelopes []exchange.Envelope) (*run.Sending, error)

// Reader is one replica's part in reading the outboxes.
type Reader struct {
	streams streams
	senders senders
	send    Send
	jobs    *background.Jobs

	// draining holds the names of the outboxes that have a goroutine.
	draining sync.Map
	// turns is taken for each entry. A channel serves its waiters in order, so a flood gets only its share.
	turns chan struct{}
}

// New returns a reader for the principals that match the patterns. With no pattern, it does nothing.
func New(redisURL string, patterns []string, directory Directory, send Send, jobs *background.Jobs) (*Reader, error) {
	r := &Reader{senders: senders{directory, patterns}, send: send, jobs: jobs, turns: make(chan struct{}, maxAtOnce)}
	if len(patterns) == 0 {
		return r, nil
	}
	client, err := exchange.RedisClient(redisURL)
	if err != nil {
		return nil, err
	}
	r.streams = streams{redis: client, consumer: rand.Text()}
	return r, nil
}

// Start begins to read, until the replica drains.
func (r *Reader) Start() {
	if r.streams.redis != nil {
		r.jobs.Log.Info("Redis's ACLs decide who speaks as these principals", "patterns", r.senders.patterns)
		r.jobs.Every(pollEvery, "reading from Redis", r.poll)
	}
}

// Close disconnects.
func (r *Reader) Close() {
	if r.streams.redis != nil {
		r.streams.redis.Close()
	}
}

// poll gives each outbox with entries a goroutine, so that none waits for another.
func (r *Reader) poll(ctx context.Context) error {
	names, err := r.streams.waiting(ctx, r.senders.names())
	for _, name := range names {
		if _, already := r.draining.LoadOrStore(name, true); already {
			continue
		}
		r.jobs.Go("reading an outbox", func() {
			defer r.draining.Delete(name)
			r.drain(r.jobs.UntilDrain(), name)
		})
	}
	return err
}

// drain works through an outbox until it is empty. An entry is tried for as long as it is there, since
// giving up would lose it or refuse it falsely.
func (r *Reader) drain(ctx context.Context, name string) {
	log := r.jobs.Log.With("stream", authority.OutboxPrefix+name)
	failures := 0
	for {
		err := r.next(ctx, name)
		if failures > 0 && (err == nil || errors.Is(err, errEmpty)) {
			log.Info("an outbox moves again")
			failures = 0
		}
		switch refused := refusal.Of(err); {
		case ctx.Err() != nil, errors.Is(err, errEmpty), errors.Is(err, errClosed):
			return
		case err == nil:
		case errors.Is(err, errHeld):
			background.Sleep(ctx, pollEvery)
		case refused != nil && refused.RetryAfter > 0:
			background.Sleep(ctx, min(refused.RetryAfter, maxPause))
		default:
			if failures == 0 {
				log.Warn("an outbox is held up", "error", err)
			}
			failures++
			background.Sleep(ctx, min(time.Duration(failures)*pollEvery, maxPause))
		}
	}
}

// next takes the oldest entry, and settles or releases it.
func (r *Reader) next(ctx context.Context, name string) error {
	select {
	case r.turns <- struct{}{}:
		defer func() { <-r.turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if _, open := r.senders.find(name); !open {
		return errClosed
	}
	ctx, cancel := context.WithTimeout(ctx, entryTimeout)
	defer cancel()
	e, err := r.streams.take(ctx, name)
	if err != nil {
		return err
	}
	err = safely.Do(func() error {
		n, err := r.answer(ctx, name, e)
		if err != nil {
			return err
		}
		// A crash here leaves the entry to another replica, whose Send finds this one by its key.
		return r.streams.settle(ctx, name, e, n)
	})
	if err != nil {
		r.streams.release(ctx, name)
		return fmt.Errorf("entry %s: %w", e.id, err)
	}
	return nil
}

// answer sends an entry, and gives the notice that its sender is owed, if any. An error means that the
// entry must be tried again.
func (r *Reader) answer(ctx context.Context, name string, e entry) (*notice, error) {
	if e.isEcho() {
		return nil, nil
	}
	if err := r.senders.directory.Sync(ctx); err != nil {
		return nil, err
	}
	from, open := r.senders.find(name)
	if !open {
		return nil, errClosed
	}
	envelopes, err := e.envelopes(from)
	if err != nil || len(envelopes) == 0 {
		return refusalNotice(err)
	}
	sent, err := r.send(ctx, authority.OutboxActor(from.id, from.name), "", "", envelopes)
	if err == nil {
		return skipNotice(sent.Skipped), nil
	}
	// A bundle that came in between may be the only reason for a refusal.
	if now, _ := r.senders.find(name); now != from {
		return nil, errClosed
	}
	return refusalNotice(err)
}
