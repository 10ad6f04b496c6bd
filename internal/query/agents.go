package query

import (
	"cmp"
	"maps"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/intent"
)

// A split tells apart at most maxAgents, and gives the largest maxShares of them.
const (
	maxAgents = 10_000
	maxShares = 1000
)

// byAgent adds up a quantity by proposer and state. A principal that was renamed goes by its present id.
type byAgent struct {
	present *access.Authority
	agents  map[string]*agentSums
}

type agentSums struct {
	proposer       string
	intents, total int64
	byState        map[intent.State]int64
}

func newByAgent(present *access.Authority) byAgent {
	return byAgent{present: present, agents: map[string]*agentSums{}}
}

// add passes over the intents whose proposer a restore has lost.
func (b byAgent) add(like *intent.Intent, intents, quantity int64) {
	proposer := b.present.Canonical(like.Proposer.ID)
	sums := b.agents[proposer]
	if sums == nil {
		if proposer == "" || len(b.agents) == maxAgents {
			return
		}
		sums = &agentSums{proposer: proposer, byState: map[intent.State]int64{}}
		b.agents[proposer] = sums
	}
	sums.intents += intents
	sums.total += quantity
	sums.byState[like.State] += quantity
}

func (b byAgent) largest() []*agentSums {
	all := slices.SortedFunc(maps.Values(b.agents), func(x, y *agentSums) int {
		return cmp.Or(cmp.Compare(y.total, x.total), cmp.Compare(x.proposer, y.proposer))
	})
	return all[:min(len(all), maxShares)]
}
