package notify

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

const (
	notifyChore = "notify"
	notifyEvery = 250 * time.Millisecond
	// With no hook the log is not read, and the place in it only moves on now and then.
	notifyIdle = time.Minute
)

// announce follows the log and turns what hooks want into notifications. Its place is saved after
// they are stored, so a crash repeats some and loses none.
func (s *Service) announce(ctx context.Context) error {
	// The head is read before authority, so that a hook applied before an event is known by then.
	head, _ := s.Receipts.Newest()
	if err := s.Authority.Sync(ctx); err != nil {
		return err
	}
	hooks := s.Authority.Bundle().Hooks
	period := notifyEvery
	if hooks == nil {
		period = notifyIdle
	}
	mine, from, err := s.Ledger.BeginChore(ctx, notifyChore, period)
	if err != nil || !mine {
		return err
	}
	listening := audienceOf(hooks)
	for from < head.Size {
		from, err = s.announceFrom(ctx, listening, from, head.Size)
		if err != nil {
			return err
		}
		if err := s.Ledger.SaveChore(ctx, notifyChore, from); err != nil {
			return err
		}
	}
	return s.Ledger.AnnounceBreaksByTeam(ctx, listening[action.BreakState], action.BreakState)
}

func (s *Service) announceFrom(ctx context.Context, listening audience, from, end int64) (next int64, err error) {
	if len(listening) == 0 {
		return end, nil
	}
	page, err := s.Receipts.Read(ctx, from, end)
	if err != nil {
		return from, err
	}
	var due []ledger.Notification
	var askings []ledger.Asking
	reminds := listening[action.AwaitingState] != nil
	for _, stored := range page {
		r, err := receipts.Parse(stored.Body)
		if err != nil {
			return from, err
		}
		state := announced(&r)
		var teams []string
		if listening.hasTeams(state) {
			teams, err = s.teamsIn(ctx, &r)
			if err != nil {
				return from, err
			}
		}
		for _, hook := range listening.of(state, teams) {
			id := "msg_" + ids.Hash(hook, r.Chain, strconv.FormatInt(r.Seq, 10), r.Prev)
			due = append(due, ledger.Notification{ID: id, Hook: hook, State: state, IntentID: r.Chain, HappenedAt: r.Time})
		}
		if asking, asks := askingIn(&r); asks && reminds {
			askings = append(askings, asking)
		}
	}
	if err := s.Ledger.NoteAskings(ctx, askings); err != nil {
		return from, err
	}
	return from + int64(len(page)), s.Ledger.Notify(ctx, due)
}

// announced is the state that hooks are told of for a receipt, or empty.
func announced(r *receipts.Receipt) string {
	switch {
	case r.BatchState == string(batch.AwaitingApproval):
		return action.AwaitingState
	case !ids.IsIntent(r.Chain), r.Batch != "" && r.State == string(intent.AwaitingApproval):
		return ""
	}
	return strings.ToLower(r.State)
}
