package effects

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bykey"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// find gives the ending of the intent under an effect's key or, if there is none yet, what to follow.
func (s *Service) find(ctx context.Context, e effect) (*run.Ending, ledger.Following, error) {
	following := ledger.Following{AuthorityVersion: s.Authority.Active().Version}
	owner, roots := s.Authority.KeyHolders(authority.Actor{ID: e.owner})
	// This is the id that the kernel would give the key now.
	following.Intent = ids.Intent(s.Store.Installation(), authority.Root(owner.ID), e.key)
	found, err := bykey.Find(ctx, s.Store.Ledger, roots, e.key)
	if err != nil {
		return nil, following, err
	}
	// Two principals that became one may each have used the key. It failed only if it did for both.
	var ending *run.Ending
	for _, in := range found {
		decisive, err := s.decisive(ctx, e, in)
		if err != nil {
			return nil, following, err
		}
		if !decisive.State.Final() {
			following.Intent = decisive.ID
			following.IntentVersion = decisive.Version
			following.UnderWay = !awaitsExecutor(decisive)
			return nil, following, nil
		}
		if ending == nil || !ending.Happened {
			ending = endingOf(e, in, decisive)
		}
	}
	return ending, following, nil
}

// decisive gives the intent whose outcome counts: the holder of a duplicate's business key, or else the intent itself.
func (s *Service) decisive(ctx context.Context, e effect, in intent.Intent) (intent.Intent, error) {
	if in.Unreadable != nil {
		return in, fmt.Errorf("reading intent %s: %w", in.ID, in.Unreadable)
	}
	if in.State != intent.Duplicate || !isOf(e.action, in) {
		return in, nil
	}
	holder, err := s.Store.Intent(ctx, in.DuplicateOf)
	if err := errors.Join(err, holder.Unreadable); err != nil {
		return in, fmt.Errorf("reading intent %s, which %s duplicates: %w", in.DuplicateOf, in.ID, err)
	}
	err = s.Undos.Mark(ctx, &holder)
	return holder, err
}

// isOf allows for an intent that a restore has made from a record which several actions could have left.
func isOf(action string, in intent.Intent) bool {
	return in.Action == action || slices.Contains(in.OtherActions, action)
}

// awaitsExecutor reports whether nothing will happen until someone asks, as when a worker proposed and then died.
func awaitsExecutor(in intent.Intent) bool { return in.State == intent.Approved && in.Executor == nil }

func endingOf(e effect, in, decisive intent.Intent) *run.Ending {
	ending := &run.Ending{Intent: in.ID, Action: in.Action, State: string(in.State), DuplicateOf: in.DuplicateOf, ProposedAt: in.ProposedAt}
	// Another intent's work counts only while it stands.
	undone := decisive.ID != in.ID && decisive.UndoneBy() != ""
	ending.Happened = isOf(e.action, in) && decisive.State == intent.Succeeded && !undone
	// A holder's other amount is not what was asked for, and the run may have no right to see it.
	if in.Unit == decisive.Unit && authority.SameAmount(in.Amount, decisive.Amount) {
		ending.Amount = in.Amount
		ending.Unit = in.Unit
	}
	return ending
}
