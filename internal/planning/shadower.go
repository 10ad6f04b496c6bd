package planning

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/plan"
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
	holder  string

	replay *replayer
	// The replay is of this shadow against this bundle, and has reached this position.
	id       int64
	active   string
	position int64
	// page is how many receipts are replayed at once. It shrinks when a page takes too long.
	page int64
}

func (f *shadower) follow(ctx context.Context) error {
	s, err := f.service.ledger.ClaimShadow(ctx, f.holder, shadowLease)
	if err == nil {
		err = f.prepare(ctx, s)
	}
	for end, more := time.Now().Add(shadowShift), true; err == nil && more && time.Now().Before(end); {
		more, err = f.step(ctx, &s, end)
	}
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
	case errors.Is(err, plan.ErrTooSlow), unloadable:
		// Trying again would only take a core from the requests.
		s.Trouble = err.Error()
		ctx, cancel := context.WithTimeout(f.service.jobs.UntilDrain(), background.Timeout)
		defer cancel()
		return errors.Join(err, f.service.ledger.AdvanceShadow(ctx, s, s.Position, nil, maxShadowed))
	}
	return err
}

func (f *shadower) prepare(ctx context.Context, s ledger.Shadow) error {
	if err := f.service.authority.Sync(ctx); err != nil {
		return err
	}
	active := f.service.authority.Bundle()
	if f.replay != nil && f.id == s.ID && f.active == active.Digest {
		return nil
	}
	candidate, err := f.service.authority.Bundles.Get(ctx, s.Digest)
	if err != nil {
		return err
	}
	var whole ledger.Stretch
	f.replay, whole, err = f.service.newReplayer(ctx, active, candidate, s.StartedAt, 1)
	if err != nil {
		return err
	}
	if f.id != s.ID {
		f.page = historyPage
	}
	f.id = s.ID
	f.active = active.Digest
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
		body, err := json.Marshal(news.Differences[i])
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
	return f.service.ledger.AdvanceShadow(ctx, *s, from, rows, maxShadowed)
}
