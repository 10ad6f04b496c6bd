package notify

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

const (
	waitClaim = 32
	waitLease = 10 * time.Second
)

// remindDue looks at the waits for approval that are due, and tells of those that have news or are owed a reminder.
func (s *Service) remindDue(ctx context.Context) error {
	b := s.Authority.Bundle()
	if audienceOf(b.Hooks)[action.AwaitingState] == nil {
		return nil
	}
	// Waits are noted only while a hook wants them, so a new bundle takes over those that began before it.
	if s.adoptedUnder != b.Digest {
		if err := s.Ledger.AdoptWaits(ctx); err != nil {
			return err
		}
		s.adoptedUnder = b.Digest
	}
	for {
		waits, err := s.Ledger.ClaimWaits(ctx, waitClaim, waitLease)
		if err != nil || len(waits) == 0 {
			return err
		}
		if err := s.lookAtAll(ctx, waits); err != nil || len(waits) < waitClaim {
			return err
		}
	}
}

// lookAtAll leaves a wait that it fails on to come up again after its lease.
func (s *Service) lookAtAll(ctx context.Context, waits []ledger.Wait) error {
	if err := s.Authority.Sync(ctx); err != nil {
		return err
	}
	anyVersion := map[string]int64{}
	for _, w := range waits {
		anyVersion[w.IntentID] = 0
	}
	intents, err := s.Ledger.SomeNewer(ctx, anyVersion, len(waits))
	if err != nil {
		return err
	}
	var failures []error
	for _, w := range waits {
		i := slices.IndexFunc(intents, func(in intent.Intent) bool { return in.ID == w.IntentID })
		switch {
		case ids.IsBatch(w.IntentID):
			failures = append(failures, s.lookAtBatch(ctx, w))
		case i < 0 || intents[i].State != intent.AwaitingApproval:
			failures = append(failures, s.Ledger.EndWait(ctx, w))
		default:
			teams := []string{s.Authority.TeamOfRequest(intents[i].Request)}
			failures = append(failures, s.lookAt(ctx, w, &intents[i], s.Authority.Tally(&intents[i]).Filled, teams))
		}
	}
	return errors.Join(failures...)
}

func (s *Service) lookAt(ctx context.Context, w ledger.Wait, in *intent.Intent, filled map[string]int, teams []string) error {
	if in.Unreadable != nil {
		return in.Unreadable
	}
	now := s.Ledger.Now()
	if !now.Before(in.Deadline) {
		return s.Ledger.EndWait(ctx, w)
	}
	pinned, err := s.Targets.Pinned(ctx, in)
	if err != nil {
		return err
	}
	every := pinned.Spec.Deadlines.Remind
	w, cause := advance(w, seatsOf(in, filled, now), every, now)
	again := ledger.Retelling{State: action.AwaitingState, Cause: cause}
	if cause != "" {
		again.Hooks = audienceOf(s.Authority.Bundle().Hooks).of(action.AwaitingState, teams)
	}
	if cause == action.CauseReminder {
		again.Reminder = w.Reminders
	}
	return s.Ledger.SaveWait(ctx, w, nextLook(w, in, every, now), again)
}

// advance gives the cause for which people must be told of a wait now, if there is one, and the wait as
// it is after that. However long nobody has looked, they are told once.
func advance(w ledger.Wait, seats []action.Seats, every time.Duration, now time.Time) (_ ledger.Wait, cause string) {
	open := []string{}
	for _, s := range seats {
		if s.Open == 0 {
			continue
		}
		open = append(open, s.Group)
		if cause == "" && w.Known != nil && !slices.Contains(w.Known, s.Group) {
			cause = action.CauseSeatOpened
		}
		if s.StandIn == "" {
			continue
		}
		open = append(open, standInSeat(s.Group, s.StandIn))
		if !slices.Contains(w.Known, standInSeat(s.Group, s.StandIn)) {
			cause = action.CauseFallback
		}
	}
	if cause == "" && len(open) > 0 && reminds(w, every) && now.Sub(w.ToldAt) >= every {
		cause = action.CauseReminder
		w.Reminders++
	}
	if cause != "" {
		w.ToldAt = now
	}
	w.Known = open
	return w, cause
}

func reminds(w ledger.Wait, every time.Duration) bool {
	return every > 0 && w.Reminders < action.MaxReminders
}

// nextLook is when time alone could next give a cause. At the deadline the wait is removed.
func nextLook(w ledger.Wait, in *intent.Intent, every time.Duration, now time.Time) time.Time {
	times := []time.Time{in.Deadline}
	for _, fallback := range in.Needs().Fallbacks() {
		if opens := in.ProposedAt.Add(fallback.After); opens.After(now) {
			times = append(times, opens)
		}
	}
	if reminds(w, every) {
		next := w.ToldAt.Add(every)
		if !next.After(now) {
			// No seat was open, but an approval can become void.
			next = now.Add(every)
		}
		times = append(times, next)
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// standInSeat names a group's seats as another may fill them. No group's name has a line break.
func standInSeat(group, standIn string) string { return group + "\n" + standIn }

// askingIn reads a receipt of a decision that asked for approvals.
func askingIn(r *receipts.Receipt) (ledger.Asking, bool) {
	asking := ledger.Asking{IntentID: cmp.Or(r.Batch, r.Chain), At: r.Time}
	if r.BatchState == string(batch.AwaitingApproval) {
		asking.Begins = true
		return asking, true
	}
	if r.State != string(intent.AwaitingApproval) || r.Batch != "" {
		return asking, r.Outcome == "approval_required"
	}
	asking.Begins = true
	// The first notification tells of these.
	asking.Seats = slices.AppendSeq([]string{}, maps.Keys(r.Requires))
	for group, fallback := range r.Fallbacks {
		if !fallback.From.After(r.Time) {
			asking.Seats = append(asking.Seats, standInSeat(group, fallback.Group))
		}
	}
	return asking, true
}
