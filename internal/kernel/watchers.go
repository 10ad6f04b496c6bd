package kernel

import (
	"context"
	"slices"
	"sync"

	"github.com/remit/remit/internal/intent"
)

// pollSize is how many changed intents a poll reads at once.
const pollSize = 128

// watchers tells waiting callers of new versions: at once of this replica's commits, and through one
// shared poll of the others'. NOTIFY would put a lock on every commit.
type watchers struct {
	mu       sync.Mutex
	byIntent map[string][]*watch
	// answering holds the intents whose read-only reply is about to be published. The stored version
	// lacks it, so the poll must not get there first.
	answering sync.Map
}

// watcher holds the latest version of each of its intents that its owner has not taken yet.
type watcher struct {
	all     *watchers
	watches []watch
	changed chan struct{}
	// fresh is guarded by all.mu, as are the watches.
	fresh []*watch
	// held is set for a stream, which may be slow to take what it is given.
	held *allowance
}

// watch is one watcher's interest in one intent.
type watch struct {
	of      *watcher
	id      string
	seen    int64
	untaken *intent.Intent
	// polled is set once it has lived through one poll. Most never do, and cost no query.
	polled bool
}

// allowance counts the bytes of the whole intents that a stream has yet to send.
type allowance int

// keep gives the intent or, once the stream holds enough, a stub by which to read it when its turn comes.
func (a *allowance) keep(in *intent.Intent) *intent.Intent {
	if int(*a)+sizeOf(in) > groupBytes {
		return &intent.Intent{ID: in.ID, Version: in.Version}
	}
	*a += allowance(sizeOf(in))
	return in
}

func isStub(in *intent.Intent) bool { return in.State == "" }

// watch follows one intent for a caller who takes each version at once.
func (ws *watchers) watch(in *intent.Intent) *watcher { return ws.add([]*intent.Intent{in}, nil) }

// watchSparingly follows distinct intents for a stream, which may be given stubs.
func (ws *watchers) watchSparingly(intents []*intent.Intent) *watcher {
	return ws.add(intents, new(allowance))
}

func (ws *watchers) add(intents []*intent.Intent, held *allowance) *watcher {
	w := &watcher{all: ws, held: held, watches: make([]watch, len(intents)), changed: make(chan struct{}, 1)}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byIntent == nil {
		ws.byIntent = map[string][]*watch{}
	}
	for i, in := range intents {
		w.watches[i] = watch{of: w, id: in.ID, seen: in.Version}
		ws.byIntent[in.ID] = append(ws.byIntent[in.ID], &w.watches[i])
	}
	return w
}

func (w *watcher) stop() {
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

// take follows a receive from changed, and then returns at least one intent.
func (w *watcher) take() (intents []*intent.Intent) {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	for _, fresh := range w.fresh {
		intents, fresh.untaken = append(intents, fresh.untaken), nil
	}
	w.fresh = nil
	if w.held != nil {
		*w.held = 0
	}
	return intents
}

// publish shares a version, which nobody may change from then on.
func (ws *watchers) publish(in *intent.Intent) {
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
			watch.untaken = w.held.keep(in)
		}
	}
}

// oldest gives, for each intent worth a query, the oldest version that a watcher has.
func (ws *watchers) oldest() map[string]int64 {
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

func (k *Kernel) pollWatched(ctx context.Context) error {
	versions := k.watchers.oldest()
	for len(versions) > 0 {
		newer, err := k.ledger.SomeNewer(ctx, versions, pollSize)
		for _, in := range newer {
			delete(versions, in.ID)
			if _, answering := k.watchers.answering.Load(in.ID); !answering {
				k.watchers.publish(&in)
			}
		}
		if len(newer) < pollSize {
			return err
		}
	}
	return nil
}
