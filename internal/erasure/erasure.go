// Package erasure removes personal data from intents, batches and runs that are over: when an administrator asks,
// or when they have been over for longer than the retention. The log still verifies afterwards.
package erasure

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/batches"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/runs"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// Service erases.
type Service struct {
	Ledger    *ledger.Ledger
	Authority *access.Authority
	Kernel    *kernel.Kernel
	Batches   *batches.Service
	Runs      *runs.Service
	// Retain, if set, is how long a final intent, or a run that is over, keeps its personal data.
	Retain time.Duration
}

// Start begins erasing old intents and runs, if there is a retention.
func (s *Service) Start(jobs *background.Jobs) {
	if s.Retain > 0 {
		jobs.Every(time.Second, "erasing old intents", s.eraseOld)
		jobs.Every(time.Second, "erasing old runs", s.eraseOldRuns)
	}
}

// Erase removes the personal data of a final intent or batch, of a run that is over or of a receipt of the
// authority chain, for an administrator of the installation or of the one team that it is of.
func (s *Service) Erase(ctx context.Context, caller authority.Actor, id, note string) error {
	if err := refusal.CheckNote("note", note); err != nil {
		return err
	}
	who, err := s.administratorOf(ctx, caller, id)
	if err != nil {
		return err
	}
	if seq, isNote := strings.CutPrefix(id, receipts.AuthorityChain+"/"); isNote {
		return s.eraseNote(ctx, caller, seq, note)
	}
	if ids.IsRun(id) {
		return s.Runs.Erase(ctx, caller, id, note)
	}
	if ids.IsBatch(id) {
		return s.Batches.Erase(ctx, id, caller, note)
	}
	// An administrator may erase what it may not read, so this does not ask whether it may see it.
	in, err := who.AnyIntent(ctx, id)
	if err != nil {
		return err
	}
	open, err := s.inOpenBatch(ctx, &in)
	if err != nil {
		return err
	}
	if open {
		return refusal.New(refusal.Precondition, intent.WrongState, "the intent is a member of batch %s, which is open; it can be erased once that has ended", in.Batch.ID)
	}
	return s.Kernel.Erase(ctx, in, caller, note)
}

// administratorOf refuses a team's administrator in the same words whether a chain is another's or is not there.
func (s *Service) administratorOf(ctx context.Context, caller authority.Actor, id string) (access.Caller, error) {
	who, err := s.Authority.Identify(ctx, caller)
	if err != nil || who.Administers() {
		return who, err
	}
	teams, err := s.Authority.ChainTeams(ctx, []string{id})
	if err != nil || who.AdministersTeam(teams[id]) {
		return who, err
	}
	return who, who.MustAdminister()
}

// inOpenBatch reports whether a batch may still need an intent's params, to undo it.
func (s *Service) inOpenBatch(ctx context.Context, in *intent.Intent) (bool, error) {
	if in.Batch == nil {
		return false, nil
	}
	ended, err := s.Batches.EndedAt(ctx, in.Batch.ID)
	return ended.IsZero(), err
}

const (
	retentionChore = "retention"
	// pageSize is how many receipts are read at once.
	pageSize = 128
)

// eraseOld erases the intents that have been final for longer than the retention. It walks the receipts
// as they come of age, so it meets each intent when its last one does, and never reads any twice.
func (s *Service) eraseOld(ctx context.Context) error {
	mine, after, err := s.Ledger.BeginChore(ctx, retentionChore, min(s.Retain, time.Minute))
	cutoff := s.Ledger.Now().Add(-s.Retain)
	if mine && err == nil {
		err = s.Ledger.EraseOldStrays(ctx, cutoff)
	}
	for mine && err == nil {
		chains, last, err := s.Ledger.ChainsBefore(ctx, cutoff, after, pageSize)
		if err != nil || last == after {
			return err
		}
		if err := errors.Join(s.eraseOldIntents(ctx, chains, cutoff), s.eraseOldBatches(ctx, chains, cutoff)); err != nil {
			return err
		}
		if err := s.Ledger.SaveChore(ctx, retentionChore, last); err != nil {
			return err
		}
		after = last
	}
	return err
}

// eraseOldIntents leaves a batch's members to be erased with it.
func (s *Service) eraseOldIntents(ctx context.Context, chains map[string]int64, cutoff time.Time) error {
	intents, err := s.Ledger.SomeNewer(ctx, chains, len(chains))
	if err != nil {
		return err
	}
	return safely.ForEach(intents, kernel.ChangesAtOnce, func(in intent.Intent) error {
		damaged := in.Unreadable != nil && !errors.Is(in.Unreadable, intent.ErrNewer)
		withItsBatch := in.Batch != nil && in.ReceiptsAtErasure == 0
		if damaged || withItsBatch || !in.State.Final() || !in.UpdatedAt.Before(cutoff) {
			return nil
		}
		return s.Kernel.Erase(ctx, in, authority.Actor{}, "")
	})
}

func (s *Service) eraseOldBatches(ctx context.Context, chains map[string]int64, cutoff time.Time) error {
	for id := range chains {
		if !ids.IsBatch(id) {
			continue
		}
		ended, err := s.Batches.EndedAt(ctx, id)
		if refused := refusal.Of(err); errors.Is(err, ledger.ErrNotFound) || (refused != nil && refused.Code == refusal.Code(intent.RowDamaged)) {
			continue // the search for tampering reports it
		}
		if err == nil && !ended.IsZero() && ended.Before(cutoff) {
			err = s.Batches.Erase(ctx, id, authority.Actor{}, "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
