package admission

import (
	"sync"

	"github.com/remit/remit/internal/refusal"
)

// Gate bounds work in all and for each target. It never queues.
type Gate struct {
	most, mostPerTarget int

	mu       sync.Mutex
	closed   bool
	total    int
	byTarget map[string]int
	// byOwner counts each principal's places in all, and byPair those at each target.
	byOwner map[string]int
	byPair  map[[2]string]int
	inside  sync.WaitGroup
}

// NewGate returns a gate with so many places in all, and for each target.
func NewGate(most, mostPerTarget int) *Gate {
	return &Gate{most: most, mostPerTarget: mostPerTarget, byTarget: map[string]int{}, byOwner: map[string]int{}, byPair: map[[2]string]int{}}
}

// Enter takes a place and returns the function that gives it back.
func (g *Gate) Enter(target string) (leave func(), err error) { return g.enterFor("", target) }

// enterFor is Enter for a principal, who leaves others a sixteenth of the places that it finds.
func (g *Gate) enterFor(owner, target string) (leave func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	pair := [2]string{owner, target}
	switch {
	case g.closed:
		return nil, refusal.ErrStopping
	case g.total >= g.most:
		return nil, refusal.Overload("this replica is at its limit of %d requests; call again in a second", g.most)
	case g.byTarget[target] >= g.mostPerTarget:
		return nil, refusal.Overload("%d calls to this target are under way, which is the limit; call again in a second", g.mostPerTarget)
	case owner != "" && (hasShare(g.byOwner[owner], g.most-g.total) || hasShare(g.byPair[pair], g.mostPerTarget-g.byTarget[target])):
		return nil, refusal.Overload("%s and its sub-agents have their share of the calls under way; call again in a second", owner)
	}
	g.count(pair, 1)
	g.inside.Add(1)
	return func() { g.leave(pair) }, nil
}

func hasShare(own, free int) bool { return free <= (own+free)/16 }

// pass lets work through that takes no place, and that Wait must still wait for.
func (g *Gate) pass() (leave func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, refusal.ErrStopping
	}
	g.inside.Add(1)
	return g.inside.Done, nil
}

func (g *Gate) leave(pair [2]string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.count(pair, -1)
	g.inside.Done()
}

func (g *Gate) count(pair [2]string, n int) {
	g.total += n
	tally(g.byOwner, pair[0], n)
	tally(g.byTarget, pair[1], n)
	tally(g.byPair, pair, n)
}

func tally[Key comparable](counts map[Key]int, key Key, n int) {
	counts[key] += n
	if counts[key] == 0 {
		delete(counts, key)
	}
}

// Room says whether n more would fit in all, and lists the targets for which they would not.
func (g *Gate) Room(n int) (fits bool, busy []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for target, count := range g.byTarget {
		if count+n > g.mostPerTarget {
			busy = append(busy, target)
		}
	}
	return g.total+n <= g.most, busy
}

// Shut lets nothing more in.
func (g *Gate) Shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
}

// Wait returns when all who entered have left.
func (g *Gate) Wait() { g.inside.Wait() }
