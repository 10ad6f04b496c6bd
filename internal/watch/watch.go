// Package watch tells those who wait for an intent of its new versions: at once of this replica's
// commits, and through one shared poll of the others'. Postgres's NOTIFY would put a lock on every commit.
package watch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/ledger"
)

// pollSize is how many changed intents a poll reads at once.
const pollSize = 128

// StreamBytes is how much a stream reads at once, and may hold without asking for memory.
const StreamBytes = 32 * memory.KiB

const pollEvery = 100 * time.Millisecond

// Watchers is everyone on this replica who waits for an intent.
type Watchers struct {
	ledger *ledger.Ledger

	mu       sync.Mutex
	byIntent map[string][]*watch
	// answering holds the intents whose read-only reply is about to be published. The stored version
	// lacks it, so the poll must not get there first.
	answering sync.Map
}

// New returns watchers that hear of other replicas' commits once they are started.
func New(store *ledger.Ledger) *Watchers {
	return &Watchers{ledger: store, byIntent: map[string][]*watch{}}
}

// Start begins the poll.
func (ws *Watchers) Start(jobs *background.Jobs) { jobs.Every(pollEvery, "following intents", ws.poll) }

// Answering keeps the poll from publishing an intent until done is called.
func (ws *Watchers) Answering(id string) (done func()) {
	ws.answering.Store(id, true)
	return func() { ws.answering.Delete(id) }
}

// Watcher holds the latest version of each of its intents that its owner has not taken yet.
type Watcher struct {
	all     *Watchers
	watches []watch
	changed chan struct{}
	// fresh is guarded by all.mu, as are the watches.
	fresh []*watch
	// held is set for a stream, which may be slow to take what it is given.
	held *Allowance
}

// watch is one watcher's interest in one intent.
type watch struct {
	of      *Watcher
	id      string
	seen    int64
	untaken *intent.Intent
	// polled is set once it has lived through one poll. Most never do, and cost no query.
	polled bool
}

// Allowance counts the bytes of the whole intents that a stream has yet to send.
type Allowance int

// Keep gives the intent or, once the stream holds enough, a stub by which to read it when its turn comes.
func (a *Allowance) Keep(in *intent.Intent) *intent.Intent {
	if int(*a)+in.Size() > StreamBytes {
		return &intent.Intent{ID: in.ID, Version: in.Version}
	}
	*a += Allowance(in.Size())
	return in
}

// IsStub reports whether a stream was given only an intent's id and version, and must read the rest.
func IsStub(in *intent.Intent) bool { return in.State == "" }

// One follows one intent for a caller who takes each version at once.
func (ws *Watchers) One(in *intent.Intent) *Watcher { return ws.add([]*intent.Intent{in}, nil) }

// Many follows distinct intents for a stream, which may be given stubs.
func (ws *Watchers) Many(intents []*intent.Intent) *Watcher {
	return ws.add(intents, new(Allowance))
}

func (ws *Watchers) add(intents []*intent.Intent, held *Allowance) *Watcher {
	w := &Watcher{all: ws, held: held, watches: make([]watch, len(intents)), changed: make(chan struct{}, 1)}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for i, in := range intents {
		w.watches[i] = watch{of: w, id: in.ID, seen: in.Version}
		ws.byIntent[in.ID] = append(ws.byIntent[in.ID], &w.watches[i])
	}
	return w
}

// Changed has a value when there is something to Take.
func (w *Watcher) Changed() <-chan struct{} { return w.changed }

// Stop ends the watch.
func (w *Watcher) Stop() {
	ws := w.all
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, own := range w.watches {
		if others := slices.DeleteFunc(ws.byIntent[own.id], func(o *watch) bool { return o.of == w }); len(others) > 0 {
			ws.byIntent[own.id] = others
		} else {
			delete(ws.byIntent, own.id)
		}
	}
}

// Take follows a receive from Changed, and then returns at least one intent.
func (w *Watcher) Take() (intents []*intent.Intent) {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	for _, fresh := range w.fresh {
		intents = append(intents, fresh.untaken)
		fresh.untaken = nil
	}
	w.fresh = nil
	if w.held != nil {
		*w.held = 0
	}
	return intents
}

// Publish shares a version, which nobody may change from then on.
func (ws *Watchers) Publish(in *intent.Intent) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, watch := range ws.byIntent[in.ID] {
		if in.Version <= watch.seen {
			continue
		}
		w := watch.of
		if w.fresh == nil {
			w.changed <- struct{}{}
		}
		if watch.untaken == nil {
			w.fresh = append(w.fresh, watch)
		}
		watch.seen = in.Version
		watch.untaken = in
		// A read-only reply is not stored, so it could not be read again.
		if _, answering := ws.answering.Load(in.ID); w.held != nil && !answering {
			watch.untaken = w.held.Keep(in)
		}
	}
}

// oldest gives, for each intent worth a query, the oldest version that a watcher has.
func (ws *Watchers) oldest() map[string]int64 {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	versions := map[string]int64{}
	for id, list := range ws.byIntent {
		for _, w := range list {
			if version, ok := versions[id]; w.polled && (!ok || w.seen < version) {
				versions[id] = w.seen
			}
			w.polled = true
		}
	}
	return versions
}

func (ws *Watchers) poll(ctx context.Context) error {
	versions := ws.oldest()
	for len(versions) > 0 {
		newer, err := ws.ledger.SomeNewer(ctx, versions, pollSize)
		for _, in := range newer {
			delete(versions, in.ID)
			if _, answering := ws.answering.Load(in.ID); answering {
				continue
			}
			if err := ws.ledger.Complete(ctx, &in); err != nil {
				return err
			}
			ws.Publish(&in)
		}
		if len(newer) < pollSize {
			return err
		}
	}
	return nil
}
