package kernel

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/reconcile"
	"github.com/remit/remit/ledger"
)

const (
	// skew widens the period that a target is asked for, since its clock is not the database's.
	skew = 5 * time.Minute
	// maxFindings bounds the breaks of one comparison. So many mean a wrong inventory more often than a theft.
	maxFindings      = 10_000
	choreEvery       = time.Second
	reconcileTimeout = 30 * time.Minute
)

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
	if !ask(k, func(g *authority.Graph, now time.Time) bool { return g.Oversees(p, now) }) {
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
			k.loops.Go(func() {
				if r := k.reconcile(k.draining, nil, def, time.Time{}, time.Time{}); r.Err != nil && k.draining.Err() == nil {
					k.log.Error("reconciling fails", "action", def.Name, "error", r.Err)
				}
			})
		}
	}
	return nil
}

// comparison is a Reconciliation under way.
type comparison struct {
	Reconciliation
	k   *Kernel
	def definition
	// asOf is a time up to which the list reflects the target.
	asOf    time.Time
	effects map[string][]action.Record
	found   []reconcile.Break
}

func (k *Kernel) reconcile(ctx context.Context, by *authority.Actor, def definition, since, until time.Time) Reconciliation {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	defer context.AfterFunc(k.draining, cancel)()
	now := k.ledger.Now()
	c := &comparison{k: k, def: def, asOf: now.Add(-def.Inventory.Lag)}
	c.Action, c.Until = def.Name, cmp.Or(until, now)
	c.Since = cmp.Or(since, c.Until.Add(-def.Inventory.Period))
	c.Err = c.compare(ctx)
	if c.Disagreements = len(c.found); c.Disagreements > maxFindings {
		c.found = c.found[:maxFindings]
		c.Err = errors.Join(c.Err, errors.New("only the first 10,000 disagreements became breaks; check the inventory, then compare shorter periods"))
	}
	var err error
	c.Opened, err = k.openBreaks(ctx, by, def, c.found)
	c.Err = errors.Join(c.Err, err)
	return c.Reconciliation
}

func (c *comparison) compare(ctx context.Context) error {
	records, err := c.def.Inventory.Read(ctx, c.def.target, c.Since.Add(-skew), c.Until.Add(skew))
	if err != nil {
		return err
	}
	c.Records, c.effects = len(records), reconcile.Effects(records)
	// Intents are read after the records, so a record's intent is always there to be found.
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(c.effects)), bulkSize) {
		if err := c.explainRecords(ctx, ids); err != nil {
			return err
		}
	}
	filter := ledger.IntentFilter{States: []intent.State{intent.Succeeded}, Action: c.def.Name, Since: c.Since, Until: c.Until}
	var unchecked error
	err = c.k.eachPage(ctx, filter, func(page []intent.Intent) error {
		for i := range page {
			unchecked = cmp.Or(unchecked, c.lookFor(ctx, &page[i]))
		}
		return ctx.Err()
	})
	return errors.Join(err, unchecked)
}

func (k *Kernel) eachPage(ctx context.Context, filter ledger.IntentFilter, visit func([]intent.Intent) error) error {
	for after := (ledger.IntentCursor{}); ; {
		page, err := k.ledger.Intents(ctx, filter, after, bulkSize)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := visit(page); err != nil {
			return err
		}
		last := page[len(page)-1]
		after = ledger.IntentCursor{ProposedAt: last.ProposedAt, ID: last.ID}
	}
}

func (c *comparison) explainRecords(ctx context.Context, ids []string) error {
	intents, err := c.k.intentsByID(ctx, ids)
	if err != nil {
		return err
	}
	var forgotten []action.Record
	recovering := c.def.Inventory.Lacks == nil && c.k.restoring()
	for _, id := range ids {
		in, effects := intents[id], c.effects[id]
		switch {
		case recovering && in != nil && in.Recovered && in.Action != c.def.Name:
			forgotten = append(forgotten, effects[0])
		case recovering && in == nil && idPattern.MatchString(id):
			forgotten, effects = append(forgotten, effects[0]), effects[1:]
			fallthrough
		case in == nil || in.Target != c.def.Target:
			for _, r := range effects {
				c.found = append(c.found, reconcile.Unexplained(r))
			}
		case !reconcile.AtRest(in, c.asOf):
			c.InFlight++
		case in.Action == c.def.Name || in.State != intent.Succeeded:
			c.found = append(c.found, reconcile.Compare(in, effects)...)
		}
	}
	c.Recovered += len(forgotten)
	return inBulk(forgotten, func(r action.Record) error { return c.k.recoverIntent(ctx, c.def, r) })
}

// lookFor checks a SUCCEEDED intent that the list may not show. Its record can lie outside the period,
// so the intent's own readback has the last word.
func (c *comparison) lookFor(ctx context.Context, in *intent.Intent) error {
	if c.Intents++; c.effects[in.ID] != nil || in.Recovered || len(c.found) > maxFindings {
		return nil
	}
	if !reconcile.AtRest(in, c.asOf) {
		c.InFlight++
		return nil
	}
	t := &turn{k: c.k}
	if err := t.adopt(ctx, *in); err != nil {
		return err
	}
	missing := in.UpdatedAt.Before(c.Until)
	if t.def.Rules.Readback && t.open() == nil {
		finding, err := t.instance.ReadBack(ctx, t.def.target, t.envelope(0))
		if err != nil || finding.Found == intent.FoundError {
			return errors.New("intent " + in.ID + " is not in the list, and could not be read back: " + finding.Message)
		}
		missing = finding.Found == intent.FoundNothing || finding.Found == intent.FoundFailed
	}
	if missing {
		c.found = append(c.found, reconcile.Unrecorded(in))
	}
	return nil
}
