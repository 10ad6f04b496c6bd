package kernel

import (
	"context"
	"maps"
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
	byIntent map[string][]*watcher
	count    int
	// answering holds the intents whose read-only reply is about to be published. The stored version
	// lacks it, so the poll must not get there first.
	answering sync.Map
}

// watcher holds the latest version of each of its intents that its owner has not taken yet.
type watcher struct {
	all     *watchers
	changed chan struct{}
	// seen and fresh are guarded by all.mu.
	seen  map[string]int64
	fresh map[string]intent.Intent
	// polled is set once it has lived through one poll. Most never do, and cost no query.
	polled bool
}

func (ws *watchers) watch(intents ...intent.Intent) *watcher {
	w := &watcher{all: ws, changed: make(chan struct{}, 1), seen: map[string]int64{}, fresh: map[string]intent.Intent{}}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.count+len(intents) > maxWatched {
		return w
	}
	if ws.byIntent == nil {
		ws.byIntent = map[string][]*watcher{}
	}
	for _, in := range intents {
		if _, twice := w.seen[in.ID]; !twice {
			w.seen[in.ID] = in.Version
			ws.byIntent[in.ID] = append(ws.byIntent[in.ID], w)
			ws.count++
		}
	}
	return w
}

// watching is false if there was no room.
func (w *watcher) watching() bool {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	return len(w.seen) > 0
}

func (w *watcher) stop() {
	ws := w.all
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for id := range w.seen {
		if ws.byIntent[id] = slices.DeleteFunc(ws.byIntent[id], func(o *watcher) bool { return o == w }); len(ws.byIntent[id]) == 0 {
			delete(ws.byIntent, id)
		}
		ws.count--
	}
}

// take follows a receive from changed, and then returns at least one intent.
func (w *watcher) take() []intent.Intent {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	fresh := slices.Collect(maps.Values(w.fresh))
	clear(w.fresh)
	return fresh
}

func (ws *watchers) publish(in intent.Intent) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.byIntent[in.ID] {
		if in.Version <= w.seen[in.ID] {
			continue
		}
		if len(w.fresh) == 0 {
			w.changed <- struct{}{}
		}
		w.seen[in.ID], w.fresh[in.ID] = in.Version, in
	}
}

// oldest gives, for each intent worth a query, the oldest version that a watcher has.
func (ws *watchers) oldest() map[string]int64 {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	versions := map[string]int64{}
	for id, list := range ws.byIntent {
		for _, w := range list {
			if version, ok := versions[id]; w.polled && (!ok || w.seen[id] < version) {
				versions[id] = w.seen[id]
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
			k.watchers.publish(in)
		}
	}
	return err
}
