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
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/reconcile"
	"github.com/remit/remit/ledger"
)

const (
	// skew widens the period that a target is asked for, since its clock is not the database's.
	skew = 5 * time.Minute
	// maxFindings bounds the breaks of one comparison. So many mean a wrong inventory more often than a theft.
	maxFindings      = 10_000
	reconcileTimeout = 30 * time.Minute
)

// comparison is a Reconciliation under way.
type comparison struct {
	Reconciliation
	k   *Kernel
	def definition
	// recovers is set when an operator finishes a restore. Until then the active bundle may be the backup's.
	recovers bool
	// asOf is a time up to which the list reflects the target.
	asOf    time.Time
	effects map[string][]action.Record
	found   []reconcile.Break
}

func (k *Kernel) reconcile(ctx context.Context, by *authority.Actor, def definition, since, until time.Time) Reconciliation {
	return (&comparison{k: k, def: def}).run(ctx, by, since, until)
}

func (c *comparison) run(ctx context.Context, by *authority.Actor, since, until time.Time) Reconciliation {
	k, def := c.k, c.def
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	defer context.AfterFunc(k.draining, cancel)()
	now := k.ledger.Now()
	c.asOf = now.Add(-def.Inventory.Lag)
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

// usualRecords is how many records a comparison may hold beside others.
const usualRecords = 50_000

// readRecords also gives the comparison's place, which must be released even after an error.
func (c *comparison) readRecords(ctx context.Context) ([]action.Record, *memory.Hold, error) {
	since := c.Since.Add(-skew)
	until := c.Until.Add(skew)
	place, err := c.k.room.comparisons.Take(ctx, c.def.Target, 1)
	if err != nil {
		return nil, nil, err
	}
	records, err := c.def.Inventory.ReadAtMost(ctx, c.def.target, since, until, usualRecords)
	if !errors.Is(err, action.ErrManyRecords) {
		return records, place, err
	}
	// It starts again, so as to hold nothing while it waits.
	place.Release()
	place, err = c.k.room.largeComparison.Take(ctx, "", 1)
	if err != nil {
		return nil, nil, err
	}
	records, err = c.def.Inventory.Read(ctx, c.def.target, since, until)
	return records, place, err
}

func (c *comparison) compare(ctx context.Context) error {
	records, place, err := c.readRecords(ctx)
	defer place.Release()
	if err != nil {
		return err
	}
	c.Records, c.effects = len(records), reconcile.Effects(records)
	if c.recovers {
		if err := c.recoverAll(ctx, records); err != nil {
			return err
		}
	}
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

func (c *comparison) explainRecords(ctx context.Context, ids []string) error {
	intents, err := c.k.intentsByID(ctx, ids)
	if err != nil {
		return err
	}
	awaitsRecovery := !c.recovers && c.k.restoring()
	for _, id := range ids {
		in, effects := intents[id], c.effects[id]
		switch {
		case awaitsRecovery && in == nil && idPattern.MatchString(id):
			c.InFlight++
		case c.recovers && in != nil && in.Recovered && !reconcile.AtRest(in, c.asOf):
			// It was just made from the first of them.
			for _, r := range effects[1:] {
				c.found = append(c.found, reconcile.Unexplained(r))
			}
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
	return nil
}

// recoverAll takes back what the ledger forgot of each intent that a record names. A failed record counts
// too, or its key would be sent again, and the old record then taken for the new attempt's.
func (c *comparison) recoverAll(ctx context.Context, records []action.Record) error {
	telling := map[string]action.Record{}
	for _, r := range records {
		if effects := c.effects[r.Intent]; effects != nil {
			r = effects[0]
		}
		if idPattern.MatchString(r.Intent) {
			telling[r.Intent] = r
		}
	}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(telling)), bulkSize) {
		intents, err := c.k.intentsByID(ctx, ids)
		if err != nil {
			return err
		}
		var lost []action.Record
		for _, id := range ids {
			in := intents[id]
			if in == nil {
				c.Recovered++
			}
			if in == nil || in.Recovered || in.ResumeState != "" {
				lost = append(lost, telling[id])
			}
		}
		if err := inBulk(lost, func(r action.Record) error { return c.k.recoverIntent(ctx, c.def, r) }); err != nil {
			return err
		}
	}
	return nil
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
