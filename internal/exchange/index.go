package exchange

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// index works out what the ledger's index should hold of the copy's run.
func (c *replica) index(now time.Time) ledger.RunIndex {
	if c.team == nil {
		c.team = teamOfRun(c.run.Plan)
	}
	v := c.run.View(now)
	index := ledger.RunIndex{Team: c.team, State: string(v.State), EndedAt: v.EndedAt()}
	if v.State == run.StateOpen {
		index.Due = v.Next
	}
	teams := map[[2]string]*ledger.Team{}
	for _, w := range v.Work() {
		key := [2]string{w.Task, w.Winner}
		if teams[key] == nil {
			teams[key] = teamOfWork(c.run.Plan, w)
		}
		index.Ready = append(index.Ready, ledger.ReadyTask{Turn: w.Turn, Team: teams[key], ReadySince: w.ReadySince, Rank: w.Rank})
	}
	return index
}

// teamOfRun has the same id for two plans only if their tasks are owned alike, so one run can speak for its team.
func teamOfRun(plan *topology.Plan) *ledger.Team {
	team := &ledger.Team{Topology: plan.Name, Principals: plan.Participants()}
	parts := []string{"run", plan.Name, ids.Hash(team.Principals...)}
	for _, n := range plan.Nodes {
		parts = append(parts, n.Name, ids.Hash(n.Owners...))
	}
	team.ID = ids.Hash(parts...)
	return team
}

func teamOfWork(plan *topology.Plan, w run.Work) *ledger.Team {
	n := plan.Node(w.Task)
	team := &ledger.Team{Topology: plan.Name, Task: n.Name, BaseTask: topology.BaseName(n.Name), Effect: n.Effect != "", Principals: n.Owners}
	if w.Winner != "" {
		team.Principals = []string{w.Winner}
	}
	team.ID = ids.Hash("task", plan.Name, n.Name, strconv.FormatBool(team.Effect), ids.Hash(team.Principals...))
	return team
}

// subjectHash is what the runs about one subject are counted and found under. Trials are counted apart, so
// that they do not use up the runs that can give evidence.
func subjectHash(topology, subject string, trial bool) string {
	if trial {
		topology += "\x00trial"
	}
	return receipts.Hash([]byte(topology + "\n" + subject))
}

// SubjectHashes lists all that a run of one of the topologies about a subject may be stored under.
func SubjectHashes(topologies []string, subject string) []string {
	hashes := []string{}
	for _, name := range topologies {
		hashes = append(hashes, subjectHash(name, subject, false), subjectHash(name, subject, true))
	}
	return hashes
}

// Reindex brings the index of a run up to the present.
func (x *Exchange) Reindex(ctx context.Context, id string) error {
	err := x.with(ctx, id, func(h *Held) error {
		h.reindex = true
		return nil
	})
	if errors.Is(err, ledger.ErrErased) {
		return x.ledger.UnindexErased(ctx, id)
	}
	return err
}

const (
	// A sweep takes this many runs at a time, and indexes so many of them at once.
	sweepPage, sweepAtOnce = 64, 4
	// sweepLease is how soon a run is tried again if it could not be indexed, or its replica died.
	sweepLease = 5 * time.Second
	// sweepFor is how long a sweep goes on taking pages.
	sweepFor = 10 * time.Second
)

// Sweep indexes the runs that time alone has changed, and those that release 1 has written.
func (x *Exchange) Sweep(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < sweepFor; {
		outdated, err := x.ledger.ClaimOutdated(ctx, sweepPage, sweepLease)
		if err != nil {
			return err
		}
		err = safely.ForEach(outdated, sweepAtOnce, func(id string) error { return x.Reindex(ctx, id) })
		if err != nil || len(outdated) < sweepPage {
			return err
		}
	}
	return nil
}

// Work finds what is to be done in one turn, unless that is over.
func (h *Held) Work(turn string) (run.Work, bool) {
	all := h.View(h.Now).Work()
	i := slices.IndexFunc(all, func(w run.Work) bool { return w.Turn == turn })
	if i < 0 {
		return run.Work{}, false
	}
	return all[i], true
}
