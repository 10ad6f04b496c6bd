package planning

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/plan"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/ledger"
)

// A plan uses at most maxPlanWorkers cores.
const (
	maxPlanWorkers = 4
	// maxOutline bounds the edits, and the changes of rights, that a plan lists.
	maxOutline = 2000
	openPage   = 1000
	// stepSize is how many differences are sent at once.
	stepSize = 100
)

// Plan compares a candidate with the active bundle.
type Plan struct {
	Active, Candidate string
	Warnings          bundle.Problems
	plan.Report
}

// PlanStep is a part of a plan that is being made.
type PlanStep struct {
	// Done and Total count receipts.
	Done, Total int64
	Differences []plan.Difference
}

// PlanBundle replays history from since under a candidate, for an administrator. It stores nothing.
func (s *Service) PlanBundle(ctx context.Context, caller authority.Actor, change bundle.Change, since time.Time, send func(PlanStep) error) (Plan, error) {
	c, err := s.authority.Candidate(ctx, caller, change)
	if err != nil {
		return Plan{}, err
	}
	place, err := s.plans.Take(caller, 1)
	if err != nil {
		return Plan{}, err
	}
	defer place.Release()
	report, err := s.Compare(ctx, c.Active, c.Bundle, change.Team, since, func(step PlanStep) error {
		who, err := s.authority.StillSignedIn(caller)
		if err != nil {
			return err
		}
		if err := who.MustPlan(change.Team); err != nil {
			return err
		}
		s.hideMessages(who, step.Differences)
		return send(step)
	})
	report.Outline = report.Cut(maxOutline)
	return Plan{Active: c.Active.Digest, Candidate: c.Bundle.Digest, Warnings: c.Warnings, Report: report}, err
}

// hideMessages removes the reasons' messages, which a candidate's Rego can fill with params, for an
// administrator who may not read every intent and could not simply grant itself that.
func (s *Service) hideMessages(who access.Caller, differences []plan.Difference) {
	if s.authority.Bundle().Changes == nil || who.InspectsAll() {
		return
	}
	for i := range differences {
		for _, v := range []*plan.Verdict{&differences[i].Active, &differences[i].Candidate} {
			v.Reasons = slices.Clone(v.Reasons)
			for j := range v.Reasons {
				v.Reasons[j].Message = ""
			}
		}
	}
}

// Compare makes a plan without asking who may see it.
func (s *Service) Compare(ctx context.Context, active, candidate *bundle.Bundle, team string, since time.Time, send func(PlanStep) error) (plan.Report, error) {
	r, whole, err := s.newReplayer(ctx, active, candidate, since, min(runtime.GOMAXPROCS(0), maxPlanWorkers))
	if err != nil {
		return plan.Report{}, err
	}
	p := &planner{replayer: r, whole: whole, report: plan.Report{Since: since}, send: send}
	err = p.history(ctx)
	if err == nil {
		err = p.present(ctx)
	}
	if errors.Is(err, plan.ErrTooSlow) {
		err = refusal.New(refusal.Invalid, refusal.InvalidBundle, "%v", err)
	}
	return p.report, err
}

// planner makes one plan.
type planner struct {
	*replayer
	whole  ledger.Stretch
	report plan.Report
	send   func(PlanStep) error
}

// history reads one page ahead of the replay.
func (p *planner) history(ctx context.Context) error {
	type page struct {
		records []ledger.Recorded
		end     int64
	}
	pages := make(chan page)
	group, ctx := errgroup.WithContext(ctx)
	safely.Go(group, func() (err error) {
		defer close(pages)
		for left := p.whole; left.First < left.End; {
			var records []ledger.Recorded
			records, left, err = p.read(ctx, left)
			if err != nil {
				return err
			}
			select {
			case pages <- page{records, left.First}:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	safely.Go(group, func() error {
		for next := range pages {
			found, err := p.feed(ctx, next.records)
			if err != nil {
				return err
			}
			if err := p.note(found, next.end); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// present compares the rights, and the open intents, as they are now.
func (p *planner) present(ctx context.Context) error {
	if err := p.catchUp(ctx); err != nil {
		return err
	}
	now := p.service.ledger.Now()
	p.report.Outline = p.Outline(now)
	usage, _, err := p.service.ledger.Spending(ctx, p.Budgets(now))
	if err != nil {
		return err
	}
	for after := ""; ; {
		page, err := p.service.ledger.OpenDecisions(ctx, after, openPage)
		if err != nil || len(page) == 0 {
			return err
		}
		records := make([]plan.Record, len(page))
		for i, recorded := range page {
			records[i] = plan.Record(recorded)
			after = max(after, recorded.Chain)
		}
		found, err := p.Open(ctx, records, now, usage)
		if err != nil {
			return err
		}
		p.report.Open += int64(len(found.Differences))
		if err := p.note(found, p.whole.End); err != nil {
			return err
		}
	}
}

// note adds findings to the report and sends them. An intent that still waits is left to present.
func (p *planner) note(found plan.Findings, reached int64) error {
	if p.service.jobs.Draining() {
		return refusal.ErrStopping
	}
	p.report.Add(found.Coverage)
	differences := slices.DeleteFunc(found.Differences, func(d plan.Difference) bool { return d.Provisional })
	for _, d := range differences {
		p.report.Totals.Add(d)
	}
	// An empty step still goes out, for its progress.
	for first := 0; first == 0 || first < len(differences); first += stepSize {
		step := PlanStep{Done: reached - p.whole.First, Total: p.whole.End - p.whole.First, Differences: differences[first:min(first+stepSize, len(differences))]}
		if err := p.send(step); err != nil {
			return err
		}
	}
	return nil
}
