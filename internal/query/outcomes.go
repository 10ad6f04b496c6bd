package query

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

const (
	maxPeriods = 1000
	maxCounted = 100 * 365 * 24 * time.Hour
)

// OutcomeQuery asks about the intents proposed in some periods, one after another.
type OutcomeQuery struct {
	Since            time.Time
	Step             time.Duration
	Periods          int
	Action, Proposer string
	ByAgent          bool
}

// Outcomes says where those intents are now.
type Outcomes struct {
	Counts []OutcomeCount
	Agents []AgentOutcomes
	// Unattributed is how many intents a split by agent leaves out.
	Unattributed int64
}

// OutcomeCount is how many of the intents proposed in one period are in one state.
type OutcomeCount struct {
	Period  int
	State   intent.State
	Intents int64
}

// AgentOutcomes counts the proposals of one agent over all periods.
type AgentOutcomes struct {
	Proposer string
	Counts   []OutcomeCount
}

// Outcomes counts intents by period and state, for those who may inspect everything, or all of some teams.
func (q *Intents) Outcomes(ctx context.Context, caller authority.Actor, asked OutcomeQuery) (Outcomes, error) {
	who, err := q.authority.Identify(ctx, caller)
	if err != nil {
		return Outcomes{}, err
	}
	inspected := who.Oversight().Inspects
	if len(inspected) == 0 {
		return Outcomes{}, refusal.New(refusal.Forbidden, authority.NoGrant, "%s needs the right to inspect every action and resource", who.ID)
	}
	if err := asked.check(); err != nil {
		return Outcomes{}, err
	}
	by := ledger.Grouping{Step: asked.Step}
	if asked.ByAgent {
		// Until older intents have their proposers, the counts come without the split.
		err := q.ledger.CatchUp(ctx)
		if err != nil && !errors.Is(err, ledger.ErrBehind) {
			return Outcomes{}, err
		}
		by.Proposer = err == nil
	}
	f := ledger.IntentFilter{Action: asked.Action, Proposer: asked.Proposer, Since: asked.Since, Until: asked.Since.Add(asked.Step * time.Duration(asked.Periods))}
	f = seenBy(q.authority, who, f)
	if !inspected[""] {
		// The groups are not checked one by one, so nothing but whole teams may be counted.
		f.Viewer = &ledger.Viewer{Sights: []authority.Sight{authority.AllOf(inspected.Patterns())}}
	}
	counts := map[OutcomeCount]int64{}
	agents := newByAgent(q.authority)
	err = q.ledger.Count(ctx, f, by, func(g *ledger.Group) {
		counts[OutcomeCount{Period: g.Period, State: g.Like.State}] += g.Intents
		agents.add(&g.Like, g.Intents, g.Intents)
	})
	if err != nil {
		return Outcomes{}, refuseIfBehind(err)
	}
	found := Outcomes{Counts: inOrder(counts)}
	if asked.ByAgent {
		found.split(agents)
	}
	return found, nil
}

func (o OutcomeQuery) check() error {
	switch {
	case o.Since.IsZero():
		return refusal.InvalidField("since", "it is required")
	case o.Periods < 1 || o.Periods > maxPeriods:
		return refusal.InvalidField("periods", "it must be from 1 to %d", maxPeriods)
	case o.Step < time.Second || o.Step > maxCounted/time.Duration(o.Periods):
		return refusal.InvalidField("step", "it must be at least a second, and all periods together at most 100 years")
	}
	return checkNames(map[string]string{"action": o.Action, "proposer": o.Proposer})
}

func inOrder(counts map[OutcomeCount]int64) []OutcomeCount {
	list := slices.SortedFunc(maps.Keys(counts), func(a, b OutcomeCount) int {
		return cmp.Or(cmp.Compare(a.Period, b.Period), cmp.Compare(a.State, b.State))
	})
	for i, key := range list {
		list[i].Intents = counts[key]
	}
	return list
}

func (o *Outcomes) split(agents byAgent) {
	for _, count := range o.Counts {
		o.Unattributed += count.Intents
	}
	for _, a := range agents.largest() {
		agent := AgentOutcomes{Proposer: a.proposer}
		for _, state := range slices.Sorted(maps.Keys(a.byState)) {
			agent.Counts = append(agent.Counts, OutcomeCount{State: state, Intents: a.byState[state]})
		}
		o.Agents = append(o.Agents, agent)
		o.Unattributed -= a.total
	}
}
