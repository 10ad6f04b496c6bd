package admission

import (
	"sync"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/refusal"
)

// Gate bounds work in all, for each target and for each team. It never queues.
type Gate struct {
	most, mostPerTarget int
	teamOf              TeamOf
	// A team may hold one of so many parts of the places that the others leave free.
	teamParts int

	mu       sync.Mutex
	closed   bool
	total    int
	byTarget map[string]int
	byTeam   map[string]int
	// byOwner counts each principal's places in all, and byPair those at each target.
	byOwner map[string]int
	byPair  map[[2]string]int
	inside  sync.WaitGroup
}

// NewGate returns a gate with so many places in all, and for each target. A team's targets together may
// hold a quarter of what the others leave free.
func NewGate(most, mostPerTarget int, teamOf TeamOf) *Gate {
	return &Gate{
		most: most, mostPerTarget: mostPerTarget, teamOf: teamOf, teamParts: 4,
		byTarget: map[string]int{}, byTeam: map[string]int{}, byOwner: map[string]int{}, byPair: map[[2]string]int{},
	}
}

// Enter takes a place and returns the function that gives it back.
func (g *Gate) Enter(target string) (leave func(), err error) {
	// The root's limit is on requests, so here a team has only its share.
	return g.enterFor("", target, Team{Name: g.teamOf(target).Name})
}

// enterFor is Enter for a principal, who leaves others a sixteenth of the places that it finds.
func (g *Gate) enterFor(owner, target string, team Team) (leave func(), err error) {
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
	case team.Name != "" && (!g.teamFits(team.Name, 1) || team.InFlight > 0 && g.byTeam[team.Name] >= team.InFlight):
		return nil, refusal.Overload("the team %s has its share of the calls under way; call again in a second", team.Name)
	case owner != "" && (hasShare(g.byOwner[owner], g.most-g.total) || hasShare(g.byPair[pair], g.mostPerTarget-g.byTarget[target])):
		return nil, refusal.Overload("%s and its sub-agents have their share of the calls under way; call again in a second", owner)
	}
	g.count(pair, team.Name, 1)
	g.inside.Add(1)
	return func() { g.leave(pair, team.Name) }, nil
}

// teamFits reports whether n more are within a team's share. One that holds nothing is never turned away.
func (g *Gate) teamFits(team string, n int) bool {
	own := g.byTeam[team]
	return own == 0 || own+n <= (own+g.most-g.total)/g.teamParts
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

func (g *Gate) leave(pair [2]string, team string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.count(pair, team, -1)
	g.inside.Done()
}

func (g *Gate) count(pair [2]string, team string, n int) {
	g.total += n
	if team != "" {
		tally(g.byTeam, team, n)
	}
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
// TEAM.* stands for all of a team's.
func (g *Gate) Room(n int) (fits bool, busy []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for target, count := range g.byTarget {
		if count+n > g.mostPerTarget {
			busy = append(busy, target)
		}
	}
	for team := range g.byTeam {
		if !g.teamFits(team, n) {
			busy = append(busy, authority.AllOfTeam(team))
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
