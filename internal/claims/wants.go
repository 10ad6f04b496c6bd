package claims

import (
	"cmp"
	"context"
	"slices"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

func namesTask(want ledger.Want, task string) bool {
	return want.Task == "" || want.Task == task || want.Task == topology.BaseName(task)
}

// satisfies reports whether some work is wanted, and the principal's to do.
func satisfies(r *run.Run, work run.Work, want ledger.Want) bool {
	return cmp.Or(want.Topology, r.Topology) == r.Topology && namesTask(want, work.Task) && r.MayDo(want.Principal, work)
}

// checkWant refuses a want that neither the active bundle nor an open run could ever satisfy.
func (s *Service) checkWant(ctx context.Context, want ledger.Want) error {
	active := s.Authority.Bundle()
	if len(ownTasks(active, want)) > 0 {
		return nil
	}
	digests, err := s.Store.OpenBundles(ctx, want.Topology, want.Principal)
	if err != nil {
		return err
	}
	for _, digest := range digests {
		pinned, err := s.Authority.Bundles.Declaring(ctx, digest, want.Topology)
		if err != nil || len(ownTasks(pinned, want)) > 0 {
			return err
		}
	}
	return whyNever(active, want)
}

// ownTasks lists the wanted tasks that a bundle lets the principal do.
func ownTasks(b *bundle.Bundle, want ledger.Want) []string {
	t := b.Topologies[want.Topology]
	if t == nil {
		return nil
	}
	var tasks []string
	for _, n := range t.Nodes {
		if namesTask(want, n.Name) && n.OwnedBy(want.Principal) {
			tasks = append(tasks, n.Name)
		}
	}
	return tasks
}

// whyNever suggests only names that the principal has a part in.
func whyNever(active *bundle.Bundle, want ledger.Want) error {
	t := exchange.KnownTopology(active, want.Topology, want.Principal)
	switch {
	case t == nil:
		var theirs []string
		for name, t := range active.Topologies {
			if t.TakesPart(want.Principal) {
				theirs = append(theirs, name)
			}
		}
		slices.Sort(theirs)
		return refusal.New(refusal.Invalid, exchange.UnknownTopology, "the active bundle has no topology %q%s", want.Topology, suggest.Hint(want.Topology, theirs))
	case want.Task == "":
		return refusal.New(refusal.Forbidden, run.NotOwner, "%s owns no task of %s; only a task's owner may claim it", want.Principal, t.Name)
	case t.Node(want.Task) == nil:
		theirs := ownTasks(active, ledger.Want{Principal: want.Principal, Topology: want.Topology})
		return refusal.New(refusal.Invalid, run.UnknownTask, "the topology %s has no task %q%s", t.Name, want.Task, suggest.Hint(want.Task, theirs))
	default:
		return refusal.New(refusal.Forbidden, run.NotOwner, "%s does not own the task %s; only its owner may claim it", want.Principal, want.Task)
	}
}
