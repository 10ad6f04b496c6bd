package erasure

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// eraseNote removes the words that someone left beside one receipt of the authority chain.
func (s *Service) eraseNote(ctx context.Context, caller authority.Actor, number, note string) error {
	seq, err := strconv.ParseUint(number, 10, 31)
	if err != nil {
		return refusal.InvalidField("intent_id", "write authority/ and the receipt's number in that chain, as in authority/12")
	}
	return s.Authority.ReadAndAmend(ctx, &caller, func(ctx context.Context) (access.Decision, error) {
		r, err := s.Ledger.AuthorityReceipt(ctx, int64(seq))
		if errors.Is(err, ledger.ErrNotFound) {
			return nil, refusal.New(refusal.NotFound, refusal.ReceiptNotFound, "the authority chain has no receipt number %d", seq)
		}
		return func(a *access.Amendment) error {
			switch err := a.MustAdminister(); {
			case err != nil:
				return err
			case r.Detail == "":
				return refusal.New(refusal.Precondition, intent.WrongState, "receipt number %d of the authority chain has no note; it records %s", seq, r.Outcome)
			case r.Beside == nil:
				return nil
			case r.Outcome == chronicle.Frozen && inForce(a.Graph.Freezes(), r.Subject, r.Time):
				return refusal.New(refusal.Precondition, intent.WrongState, "that is the reason for a freeze in force, and whoever thaws it needs it; thaw it first")
			}
			a.EraseNote = &r.Receipt
			a.Record(receipts.OutcomeErased, "", note).Erases = []int64{r.Seq}
			return nil
		}, err
	})
}

func inForce(freezes []authority.FreezeOrder, scope string, at time.Time) bool {
	return slices.ContainsFunc(freezes, func(f authority.FreezeOrder) bool { return f.String() == scope && !at.Before(f.At) })
}
