package reconciling

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/money"
	"github.com/remit/remit/internal/reconcile"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/internal/targets"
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
	service *Service
	def     targets.Definition
	// units are the active bundle's, which reads the records.
	units money.Units
	// recovers is set when an operator finishes a restore. Until then the active bundle may be the backup's.
	recovers bool
	// asOf is a time up to which the list reflects the target.
	asOf    time.Time
	effects map[string][]action.Record
	found   []reconcile.Break
}

func (s *Service) reconcile(ctx context.Context, by *authority.Actor, def targets.Definition, since, until time.Time) Reconciliation {
	return (&comparison{service: s, def: def}).run(ctx, by, since, until)
}

func (c *comparison) run(ctx context.Context, by *authority.Actor, since, until time.Time) Reconciliation {
	s := c.service
	def := c.def
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	defer context.AfterFunc(s.Jobs.UntilDrain(), cancel)()
	now := s.Ledger.Now()
	c.asOf = now.Add(-def.Inventory.Lag)
	c.Action = def.Name
	c.units = s.Authority.Bundle().Units
	c.Until = cmp.Or(until, now)
	c.Since = cmp.Or(since, c.Until.Add(-def.Inventory.Period))
	c.Err = c.compare(ctx)
	c.Disagreements = len(c.found)
	if c.Disagreements > maxFindings {
		c.found = c.found[:maxFindings]
		c.Err = errors.Join(c.Err, errors.New("only the first 10,000 disagreements became breaks; check the inventory, then compare shorter periods"))
	}
	var err error
	c.Opened, err = s.openBreaks(ctx, by, def, c.found)
	c.Err = errors.Join(c.Err, err)
	return c.Reconciliation
}

// usualRecords is how many records a comparison may hold beside others.
const usualRecords = 50_000

// readRecords also gives the comparison's place, which must be released even after an error.
func (c *comparison) readRecords(ctx context.Context) ([]action.Record, *memory.Hold, error) {
	since := c.Since.Add(-skew)
	until := c.Until.Add(skew)
	place, err := c.service.comparisons.Take(ctx, memory.Owner(c.def.Team, c.def.Target), 1)
	if err != nil {
		return nil, nil, err
	}
	records, err := c.def.Inventory.ReadAtMost(ctx, c.def.Connector, since, until, usualRecords)
	if !errors.Is(err, action.ErrManyRecords) {
		return records, place, err
	}
	// It starts again, so as to hold nothing while it waits.
	place.Release()
	place, err = c.service.largeComparison.Take(ctx, "", 1)
	if err != nil {
		return nil, nil, err
	}
	records, err = c.def.Inventory.Read(ctx, c.def.Connector, since, until)
	return records, place, err
}

func (c *comparison) compare(ctx context.Context) error {
	records, place, err := c.readRecords(ctx)
	defer place.Release()
	if err != nil {
		return err
	}
	c.Records = len(records)
	c.effects = reconcile.Effects(records)
	if c.recovers {
		if err := c.recoverAll(ctx, records); err != nil {
			return err
		}
	}
	// Intents are read after the records, so a record's intent is always there to be found.
	for intentIDs := range slices.Chunk(slices.Sorted(maps.Keys(c.effects)), bulkSize) {
		if err := c.explainRecords(ctx, intentIDs); err != nil {
			return err
		}
	}
	filter := ledger.IntentFilter{States: []intent.State{intent.Succeeded}, Action: c.def.Name, Since: c.Since, Until: c.Until}
	var unchecked error
	err = c.service.eachPage(ctx, filter, func(page []intent.Intent) error {
		for i := range page {
			unchecked = cmp.Or(unchecked, c.lookFor(ctx, &page[i]))
		}
		return ctx.Err()
	})
	return errors.Join(err, unchecked)
}

func (c *comparison) explainRecords(ctx context.Context, intentIDs []string) error {
	intents, err := c.service.intentsByID(ctx, intentIDs)
	if err != nil {
		return err
	}
	awaitsRecovery := !c.recovers && c.service.Authority.Restoring()
	for _, id := range intentIDs {
		in := intents[id]
		effects := c.effects[id]
		switch {
		case awaitsRecovery && in == nil && ids.IsIntent(id):
			c.InFlight++
		case c.recovers && in != nil && in.Recovered && !reconcile.AtRest(in, c.asOf):
			// It was just made from the first of them.
			for _, r := range effects[1:] {
				c.found = append(c.found, reconcile.Unexplained(r, c.units))
			}
		case in == nil || in.Target != c.def.Target:
			for _, r := range effects {
				c.found = append(c.found, reconcile.Unexplained(r, c.units))
			}
		case !reconcile.AtRest(in, c.asOf):
			c.InFlight++
		case in.Action == c.def.Name || in.State != intent.Succeeded:
			c.found = append(c.found, reconcile.Compare(in, effects, c.units)...)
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
		if ids.IsIntent(r.Intent) {
			telling[r.Intent] = r
		}
	}
	for intentIDs := range slices.Chunk(slices.Sorted(maps.Keys(telling)), bulkSize) {
		intents, err := c.service.intentsByID(ctx, intentIDs)
		if err != nil {
			return err
		}
		var lost []action.Record
		for _, id := range intentIDs {
			in := intents[id]
			if in == nil {
				c.Recovered++
			}
			if in == nil || in.Recovered || in.ResumeState != "" {
				lost = append(lost, telling[id])
			}
		}
		if err := safely.ForEach(lost, kernel.ChangesAtOnce, func(r action.Record) error { return c.service.Kernel.RecoverFromRecord(ctx, c.def, r) }); err != nil {
			return err
		}
	}
	return nil
}

// lookFor checks a SUCCEEDED intent that the list may not show. Its record can lie outside the period,
// so the intent's own readback has the last word.
func (c *comparison) lookFor(ctx context.Context, in *intent.Intent) error {
	c.Intents++
	if c.effects[in.ID] != nil || in.Recovered || len(c.found) > maxFindings {
		return nil
	}
	if !reconcile.AtRest(in, c.asOf) {
		c.InFlight++
		return nil
	}
	finding, asked, err := c.service.Kernel.LookUp(ctx, *in)
	if err != nil {
		return err
	}
	missing := in.UpdatedAt.Before(c.Until)
	if asked {
		if finding.Found == intent.FoundError {
			return errors.New("intent " + in.ID + " is not in the list, and could not be read back: " + finding.Message)
		}
		missing = finding.Found == intent.FoundNothing || finding.Found == intent.FoundFailed
	}
	if missing {
		c.found = append(c.found, reconcile.Unrecorded(in))
	}
	return nil
}
