package kernel

import (
	"context"
	"slices"
	"sync"

	"github.com/remit/remit/internal/intent"
)

// maxWatched bounds the intents that callers of one replica wait for. Past it, they do not wait.
const maxWatched = 50_000

// watchers tells waiting callers of new versions: at once of this replica's commits, and through one
// shared poll of the others'. NOTIFY would put a lock on every commit.
type watchers struct {
	mu       sync.Mutex
	byIntent map[string][]*watch
	count    int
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

// watch follows some distinct intents. It returns nil if there is no room.
func (ws *watchers) watch(intents ...*intent.Intent) *watcher {
	w := &watcher{all: ws, watches: make([]watch, len(intents)), changed: make(chan struct{}, 1)}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.count+len(intents) > maxWatched {
		return nil
	}
	if ws.byIntent == nil {
		ws.byIntent = map[string][]*watch{}
	}
	for i, in := range intents {
		w.watches[i] = watch{of: w, id: in.ID, seen: in.Version}
		ws.byIntent[in.ID] = append(ws.byIntent[in.ID], &w.watches[i])
	}
	ws.count += len(intents)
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
	ws.count -= len(w.watches)
}

// take follows a receive from changed, and then returns at least one intent.
func (w *watcher) take() (intents []*intent.Intent) {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	for _, fresh := range w.fresh {
		intents, fresh.untaken = append(intents, fresh.untaken), nil
	}
	w.fresh = nil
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
		watch.seen, watch.untaken = in.Version, in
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
	if len(versions) == 0 {
		return nil
	}
	newer, err := k.ledger.Newer(ctx, versions)
	for _, in := range newer {
		if _, answering := k.watchers.answering.Load(in.ID); !answering {
			k.watchers.publish(&in)
		}
	}
	return err
}
