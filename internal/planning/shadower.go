package planning

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/plan"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

const (
	shadowEvery = 500 * time.Millisecond
	shadowLease = 5 * time.Second
	// shadowShift is how long a replica follows the log before it renews its lease.
	shadowShift = 2 * time.Second
	// shadowSpans is how many stretches of the log one step takes.
	shadowSpans = 8
)

// shadower follows the log while this replica holds the lease. One that takes over replays from the
// start and records only what is new, so what is found does not depend on who found it.
type shadower struct {
	service *Service

	replay *replayer
	// The replay is of this shadow against what restsOn gave, and has reached this position.
	id       int64
	against  string
	position int64
	// page is how many receipts are replayed at once. It shrinks when a page takes too long.
	page int64
}

func (f *shadower) followRoot(ctx context.Context, holder string) error {
	s, err := f.service.ledger.ClaimShadow(ctx, holder, shadowLease)
	if err == nil {
		err = f.service.authority.Sync(ctx)
	}
	if err != nil {
		return f.settle(s, err)
	}
	return f.follow(ctx, s, shadowShift, background.Timeout)
}

// follow begins pages for the length of a shift, and gives up one that is not done within the limit.
func (f *shadower) follow(ctx context.Context, s ledger.Shadow, shift, limit time.Duration) error {
	err := f.prepare(ctx, s)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for end, more := time.Now().Add(shift), true; err == nil && more && time.Now().Before(end); {
		more, err = f.step(ctx, &s, end)
	}
	return f.settle(s, err)
}

// settle decides what becomes of a shadow after an error.
func (f *shadower) settle(s ledger.Shadow, err error) error {
	if err == nil {
		return nil
	}
	f.replay = nil
	_, unloadable := errors.AsType[bundle.Problems](err)
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return nil
	case ledger.Failed(err):
	case errors.Is(err, context.DeadlineExceeded):
		// That may be the load and not the candidate, so the shadow goes on, in smaller pieces.
		f.page = max(f.page/8, 1)
	case errors.Is(err, plan.ErrTooSlow), unloadable, errors.Is(err, errUnfit):
		// Trying again would only take a core from the requests.
		s.Trouble = err.Error()
		ctx, cancel := context.WithTimeout(f.service.jobs.UntilDrain(), background.Timeout)
		defer cancel()
		return errors.Join(err, f.service.ledger.AdvanceShadow(ctx, s, s.Position, nil, keptOf(s.Team)))
	}
	return err
}

// errUnfit stops a shadow whose change could no longer be applied.
var errUnfit = errors.New("it no longer fits the active bundle")

// restsOn identifies the parts of a bundle that a shadow's replay depends on.
func restsOn(active *bundle.Bundle, team string) string {
	if team == "" {
		return active.Digest
	}
	return active.Parts.Pin(team)
}

// prepare makes the candidate again from the bundle that is active now, if the replay rests on another.
func (f *shadower) prepare(ctx context.Context, s ledger.Shadow) error {
	if f.replay != nil && f.id == s.ID && f.against == restsOn(f.service.authority.Bundle(), s.Team) {
		return nil
	}
	change, err := f.service.shadowedChange(ctx, s)
	if err != nil {
		return err
	}
	c, err := f.service.authority.Compose(ctx, change)
	if refused := refusal.Of(err); refused != nil && refused.Code == refusal.InvalidBundle {
		return fmt.Errorf("%w: %w", errUnfit, err)
	} else if err != nil {
		return err
	}
	var whole ledger.Stretch
	f.replay, whole, err = f.service.newReplayer(ctx, c.Active, c.Bundle, s.Team, s.StartedAt, 1)
	if err != nil {
		return err
	}
	if f.id != s.ID {
		f.page = historyPage
	}
	f.id = s.ID
	f.against = restsOn(c.Active, s.Team)
	f.position, err = f.service.ledger.PositionNear(ctx, whole.First)
	return err
}

// step replays the next stretches of the log, and reports whether there were any. It begins no page after end.
func (f *shadower) step(ctx context.Context, s *ledger.Shadow, end time.Time) (bool, error) {
	stretches, err := f.service.ledger.Sealed(ctx, f.position, shadowSpans)
	if err != nil || len(stretches) == 0 {
		return false, err
	}
	var news plan.Findings
	for _, left := range stretches {
		for left.First < left.End && time.Now().Before(end) {
			part := left
			recorded := f.position < s.Position
			part.End = min(part.End, part.First+f.page)
			if recorded {
				part.End = min(part.End, part.First+s.Position-f.position)
			}
			page, rest, err := f.replay.read(ctx, part)
			if err != nil {
				return false, err
			}
			found, err := f.replay.feed(ctx, page)
			if err != nil {
				return false, err
			}
			f.position += rest.First - left.First
			left.First = rest.First
			if !recorded {
				news.Add(found.Coverage)
				news.Differences = append(news.Differences, found.Differences...)
			}
		}
	}
	if f.position <= s.Position {
		return true, nil
	}
	return true, f.record(ctx, s, news)
}

func (f *shadower) record(ctx context.Context, s *ledger.Shadow, news plan.Findings) (err error) {
	var coverage plan.Coverage
	if err := json.Unmarshal(s.Coverage, &coverage); err != nil {
		return err
	}
	coverage.Add(news.Coverage)
	latest := map[string]int{}
	for i, d := range news.Differences {
		latest[d.IntentID] = i
	}
	var rows []ledger.ShadowDifference
	for _, i := range slices.Sorted(maps.Values(latest)) {
		body, err := encodeKept(news.Differences[i], s.Team)
		if err != nil {
			return err
		}
		rows = append(rows, ledger.ShadowDifference{IntentID: news.Differences[i].IntentID, Body: body})
	}
	from := s.Position
	s.Position = f.position
	s.Coverage, err = json.Marshal(coverage)
	if err != nil {
		return err
	}
	return f.service.ledger.AdvanceShadow(ctx, *s, from, rows, keptOf(s.Team))
}

// maxKeptBytes bounds one disagreement of a team's shadow.
const maxKeptBytes = 4 << 10

// encodeKept leaves out of a large disagreement what a team's Rego can make as long as it likes.
func encodeKept(d plan.Difference, team string) ([]byte, error) {
	body, err := json.Marshal(d)
	if err != nil || team == "" || len(body) <= maxKeptBytes {
		return body, err
	}
	d.UnknownGroups = nil
	for _, v := range []*plan.Verdict{&d.Active, &d.Candidate} {
		*v = plan.Verdict{Outcome: v.Outcome, Amount: v.Amount, Unit: v.Unit, Units: v.Units, Reasons: v.Reasons[:min(len(v.Reasons), 1)]}
	}
	return json.Marshal(d.WithoutMessages())
}
