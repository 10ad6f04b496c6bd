package kernel

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
)

const choreEvery = time.Second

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

// Reconcile compares one action, or every action that has an inventory. Zero times mean the
// inventory's own period, up to now.
func (k *Kernel) Reconcile(ctx context.Context, caller authority.Actor, name string, since, until time.Time) ([]Reconciliation, error) {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	if !k.oversees(p) {
		return nil, lacks(p, authority.Inspect)
	}
	if !since.Before(cmp.Or(until, k.ledger.Now())) {
		return nil, InvalidField("since", "it must lie before until, and in the past")
	}
	defs := slices.DeleteFunc(k.inventoried(), func(def definition) bool { return name != "" && def.Name != name })
	if len(defs) == 0 {
		return nil, fail(Precondition, NoInventory, "the active bundle has no such action with an inventory, so there is nothing to compare")
	}
	leave, err := k.admit(caller, "")
	if err != nil {
		return nil, err
	}
	defer leave()
	results := make([]Reconciliation, len(defs))
	for i, def := range defs {
		results[i] = k.reconcile(ctx, &caller, def, since, until)
	}
	return results, nil
}

// definitions lists the active bundle's actions, by name.
func (k *Kernel) definitions() []definition {
	b := k.edition().bundle
	var defs []definition
	for _, name := range slices.Sorted(maps.Keys(b.Actions)) {
		def, _ := k.define(b, name)
		defs = append(defs, def)
	}
	return defs
}

func (k *Kernel) inventoried() []definition {
	return slices.DeleteFunc(k.definitions(), func(def definition) bool { return def.Inventory == nil })
}

// reconcileDue starts the scheduled comparisons that no other replica has.
func (k *Kernel) reconcileDue(ctx context.Context) error {
	for _, def := range k.inventoried() {
		if def.Inventory.Every == 0 {
			continue
		}
		mine, _, err := k.ledger.BeginChore(ctx, "reconcile "+def.Name, def.Inventory.Every)
		if err != nil {
			return err
		}
		if mine {
			k.spawn("reconciling", func() {
				if r := k.reconcile(k.draining, nil, def, time.Time{}, time.Time{}); r.Err != nil && k.draining.Err() == nil {
					k.metrics.Incomplete(def.Name)
					k.log.Error("reconciling fails", "action", def.Name, "error", r.Err)
				}
			})
		}
	}
	return nil
}
