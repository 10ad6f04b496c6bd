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
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/plan"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/ledger"
)

// A plan of the root uses at most maxPlanWorkers cores, and a team's uses one.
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
	// Done and Total count receipts, or in a team's plan its own decisions.
	Done, Total int64
	Differences []plan.Difference
}

// PlanBundle replays history from since under a candidate, for one who may plan the change. It stores nothing.
func (s *Service) PlanBundle(ctx context.Context, caller authority.Actor, change bundle.Change, since time.Time, send func(PlanStep) error) (Plan, error) {
	if _, err := s.authority.Planner(ctx, caller, change.Team); err != nil {
		return Plan{}, err
	}
	place, err := s.takePlace(caller, change.Team)
	if err != nil {
		return Plan{}, err
	}
	defer place.Release()
	c, err := s.authority.Compose(ctx, change)
	if err != nil {
		return Plan{}, err
	}
	// Rights can be lost while a plan is made.
	look := func() (screen, error) {
		who, err := s.authority.StillSignedIn(caller)
		if err != nil {
			return nil, err
		}
		return s.screenFor(who, change.Team), who.MustPlan(change.Team)
	}
	report, err := s.compare(ctx, c.Active, c.Bundle, &planner{team: change.Team, look: look, send: send}, since)
	report.Outline = report.Cut(maxOutline)
	return Plan{Active: c.Active.Digest, Candidate: c.Bundle.Digest, Warnings: c.Warnings, Report: report}, err
}

func (s *Service) takePlace(caller authority.Actor, team string) (*memory.Hold, error) {
	if team == "" {
		return s.plans.Take(caller, 1)
	}
	place, err := s.teamPlans.Try(team, 1)
	if err != nil {
		return nil, refusal.Overload("the team %.64s has its share of this replica's plans; call again when one has ended", team)
	}
	return place, nil
}

// A screen takes out of a difference what its reader may not see.
type screen func(plan.Difference) plan.Difference

func showAll(d plan.Difference) plan.Difference { return d }

// screenFor keeps params from a caller who may not inspect the team's intents, and could not simply grant itself that.
func (s *Service) screenFor(who access.Caller, team string) screen {
	active := s.authority.Bundle()
	switch administers := who.AdministersTeam(team); {
	case who.InspectsTeam(team), administers && active.Changes == nil:
		return showAll
	case administers && active.Teams == nil:
		return plan.Difference.WithoutMessages
	}
	return plan.Difference.WithoutParams
}

// Compare makes the plan that the approvers of a change read, and its proposer too. It asks for no right.
// With a team, the bundles must differ only in that team's folder.
func (s *Service) Compare(ctx context.Context, active, candidate *bundle.Bundle, team string, since time.Time, send func(PlanStep) error) (plan.Report, error) {
	if team != "" {
		place, err := s.takePlace(authority.Actor{}, team)
		if err != nil {
			return plan.Report{}, err
		}
		defer place.Release()
	}
	look := func() (screen, error) {
		if active.Teams == nil {
			return plan.Difference.WithoutMessages, nil
		}
		return plan.Difference.WithoutParams, nil
	}
	return s.compare(ctx, active, candidate, &planner{team: team, look: look, send: send}, since)
}

func (s *Service) compare(ctx context.Context, active, candidate *bundle.Bundle, p *planner, since time.Time) (_ plan.Report, err error) {
	workers := min(runtime.GOMAXPROCS(0), maxPlanWorkers)
	if p.team != "" {
		workers = 1
	}
	p.replayer, p.whole, err = s.newReplayer(ctx, active, candidate, p.team, since, workers)
	if err != nil {
		return plan.Report{}, err
	}
	p.report.Since = since
	err = p.history(ctx)
	if err == nil {
		err = p.present(ctx)
	}
	p.report.Outline = p.WithNarrowed(p.report.Outline)
	if errors.Is(err, plan.ErrTooSlow) {
		err = refusal.New(refusal.Invalid, refusal.InvalidBundle, "%v", err)
	}
	return p.report, err
}

// planner makes one plan.
type planner struct {
	*replayer
	team   string
	whole  ledger.Stretch
	report plan.Report
	// look says what the reader may see now, or refuses it.
	look func() (screen, error)
	send func(PlanStep) error
	// done and total are those of the latest page that was replayed.
	done, total int64
}

// history reads one page ahead of the replay.
func (p *planner) history(ctx context.Context) error {
	read := p.readAll
	if p.team != "" {
		read = p.readTeam
	}
	pages := make(chan page)
	group, ctx := errgroup.WithContext(ctx)
	safely.Go(group, func() error {
		defer close(pages)
		return read(ctx, func(next page) error {
			select {
			case pages <- next:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	safely.Go(group, func() error {
		for next := range pages {
			found, err := p.feed(ctx, next.records)
			if err != nil {
				return err
			}
			advanced := next.done > p.done
			p.done = next.done
			p.total = next.total
			if err := p.note(found, advanced); err != nil {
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
	// The outline needs the right too, even if there was no step to send.
	if _, err := p.look(); err != nil {
		return err
	}
	usage, _, err := p.service.ledger.Spending(ctx, p.Budgets(now))
	if err != nil {
		return err
	}
	for after := ""; ; {
		page, err := p.service.ledger.OpenDecisionsOf(ctx, []string{authority.AllOfTeam(p.team)}, after, openPage)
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
		if err := p.note(found, true); err != nil {
			return err
		}
	}
}

// note adds findings to the report and sends them. An intent that still waits is left to present.
func (p *planner) note(found plan.Findings, advanced bool) error {
	if p.service.jobs.Draining() {
		return refusal.ErrStopping
	}
	shown, err := p.look()
	if err != nil {
		return err
	}
	p.report.Add(found.Coverage)
	differences := slices.DeleteFunc(found.Differences, func(d plan.Difference) bool { return d.Provisional })
	for i, d := range differences {
		differences[i] = shown(d)
		p.report.Totals.Add(differences[i])
	}
	// An empty step still goes out, for its progress.
	for first := 0; first == 0 && advanced || first < len(differences); first += stepSize {
		step := PlanStep{Done: p.done, Total: p.total, Differences: differences[first:min(first+stepSize, len(differences))]}
		if err := p.send(step); err != nil {
			return err
		}
	}
	return nil
}
