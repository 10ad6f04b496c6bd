// Package reconciling compares the ledger with the targets' own records, and opens a break where they
// disagree. After a restore from backup, the same comparison takes back the effects that the ledger has
// forgotten. This package reads and writes, and package reconcile judges.
package reconciling

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/batches"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/targets"
	"github.com/remit/remit/internal/telemetry"
	"github.com/remit/remit/ledger"
)

// scheduleEvery is how often a replica looks for a comparison that is due.
const scheduleEvery = time.Second

// Parts is what a Service works with.
type Parts struct {
	Ledger    *ledger.Ledger
	Authority *access.Authority
	Jobs      *background.Jobs
	Requests  *admission.Requests
	Targets   *targets.Targets
	Kernel    *kernel.Kernel
	Batches   *batches.Service
	Metrics   *telemetry.Metrics
}

// Service has the requests about comparisons, breaks and restores.
type Service struct {
	Parts
	// comparisons counts places, which targets share. One that is large needs the one place for that.
	comparisons, largeComparison *memory.Pool
}

// New returns the service.
func New(parts Parts) *Service {
	return &Service{Parts: parts, comparisons: memory.NewPool(4, 0.5), largeComparison: memory.NewPool(1, 1)}
}

// Start begins the scheduled comparisons.
func (s *Service) Start() { s.Jobs.Every(scheduleEvery, "scheduling comparisons", s.reconcileDue) }

// Reconciliation is the result of comparing one action's intents with its target's records.
type Reconciliation struct {
	Action       string
	Since, Until time.Time
	// Records were listed, and Intents were SUCCEEDED in the period.
	Records, Intents int
	// InFlight were left for a later comparison.
	InFlight int
	// Disagreements counts all that were found, and Opened those that were not found before.
	Disagreements, Opened int
	// Recovered counts the intents that were made again after a restore.
	Recovered int
	// Err says why the comparison is incomplete.
	Err error
}

// Reconcile compares one action, or every action that has an inventory, of the teams that the caller oversees.
// Zero times mean the inventory's own period, up to now.
func (s *Service) Reconcile(ctx context.Context, caller authority.Actor, name string, since, until time.Time) ([]Reconciliation, error) {
	who, err := s.Authority.Identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	oversight := who.Oversight()
	if len(oversight.Administers)+len(oversight.Inspects) == 0 {
		return nil, who.Lacks(authority.Inspect)
	}
	if !since.Before(cmp.Or(until, s.Ledger.Now())) {
		return nil, refusal.InvalidField("since", "it must lie before until, and in the past")
	}
	defs := slices.DeleteFunc(s.inventoried(), func(def targets.Definition) bool {
		return name != "" && def.Name != name || !oversight.Sees(s.Authority.Bundle().TeamOf(def.Name))
	})
	if len(defs) == 0 {
		return nil, refusal.New(refusal.Precondition, refusal.NoInventory, "the active bundle has no such action with an inventory, so there is nothing to compare")
	}
	leave, err := s.Requests.Admit(caller, "")
	if err != nil {
		return nil, err
	}
	defer leave()
	results := make([]Reconciliation, len(defs))
	for i, def := range defs {
		results[i] = s.reconcile(ctx, &caller, def, since, until)
	}
	return results, nil
}

func (s *Service) inventoried() []targets.Definition {
	return slices.DeleteFunc(s.Targets.Active(), func(def targets.Definition) bool { return def.Inventory == nil })
}

// reconcileDue starts the scheduled comparisons that no other replica has.
func (s *Service) reconcileDue(ctx context.Context) error {
	for _, def := range s.inventoried() {
		if def.Inventory.Every == 0 {
			continue
		}
		mine, _, err := s.Ledger.BeginChore(ctx, "reconcile "+def.Name, def.Inventory.Every)
		if err != nil {
			return err
		}
		if mine {
			s.Jobs.Go("reconciling", func() {
				if r := s.reconcile(s.Jobs.UntilDrain(), nil, def, time.Time{}, time.Time{}); r.Err != nil && !s.Jobs.Draining() {
					s.Metrics.Incomplete(def.Name)
					s.Jobs.Log.Error("reconciling fails", "action", def.Name, "error", r.Err)
				}
			})
		}
	}
	return nil
}
