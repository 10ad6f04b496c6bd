package console

import (
	"context"
	"errors"
	"fmt"
	"slices"

	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// checkClaims holds what the page says of an intent to its receipts. Params, call, facts, fields and
// evidence are all covered by the digest. The receipts were read later, so they may have gone further.
func checkClaims(review *remitv1.ReviewIntentResponse, steps []step, whole bool) error {
	in := review.GetIntent()
	if len(steps) == 0 {
		return errors.New("it has no receipt")
	}
	if isDamaged(in) {
		return errors.New("its row in the database is not as Remit wrote it")
	}
	if err := checkRequest(in, steps[0].Said); err != nil || !whole {
		return err
	}
	n := int(review.GetReceipts())
	if n < 1 || n > len(steps) {
		return errors.New("some of its receipts are gone")
	}
	return checkProgress(in, steps[:n])
}

func checkRequest(in *remitv1.Intent, first receipts.Receipt) error {
	switch {
	case first.Detail != in.GetDigest():
		return errors.New("its first receipt names another digest")
	case first.Action != in.GetAction() || first.Unit != in.GetUnit() || (first.Amount == nil) != (in.Amount == nil) || (first.Amount != nil && *first.Amount != in.GetAmount()):
		return errors.New("its first receipt names another action or amount")
	case first.Purpose != in.GetPurpose() || !slices.Equal(first.Resources, in.GetResources()):
		return errors.New("its first receipt names another purpose or resource")
	case first.Outcome == "proposed" && (first.Actor != in.GetProposer() || first.Link != in.GetCompensates()):
		return errors.New("its first receipt names another proposer, or another intent that it undoes")
	case first.Outcome == "proposed" && !hasPlace(in, first):
		return errors.New("its first receipt names another batch, or another place in it")
	}
	return nil
}

func hasPlace(in *remitv1.Intent, first receipts.Receipt) bool {
	return first.Batch == in.GetBatchId() && (first.Member == nil || first.Member.Index == int(in.GetBatchIndex()))
}

// told is what some receipts say of an intent.
type told struct {
	state    remitv1.State
	attempts int32
	executor string
	// passkeys has an entry for each approver. It is empty if that one did not sign.
	passkeys map[string]string
	restored bool
	undoneBy string
}

func tell(steps []step) told {
	t := told{passkeys: map[string]string{}}
	for _, s := range steps {
		if s.Said.State != "" {
			t.state = s.GetState()
		}
		switch {
		case s.Said.Kind == receipts.KindAttempt:
			t.attempts++
			t.executor = s.Said.Actor
		case s.Said.Outcome == receipts.OutcomeUndone:
			t.undoneBy = s.Said.Link
		case s.Said.Assertion != nil:
			t.passkeys[s.Said.Actor] = s.Said.Assertion.Passkey
		case s.Said.Outcome == "approved":
			t.passkeys[s.Said.Actor] = ""
		}
		t.restored = t.restored || s.Said.Outcome == "recovered" || s.Said.Outcome == "restored"
	}
	return t
}

func checkProgress(in *remitv1.Intent, steps []step) error {
	t := tell(steps)
	for _, a := range in.GetApprovals() {
		if passkey, approved := t.passkeys[a.GetApprover()]; !approved || passkey != a.GetPasskey() {
			return fmt.Errorf("no receipt has that approval by %s", a.GetApprover())
		}
	}
	switch {
	case t.state != in.GetState():
		return errors.New("its receipts leave it in another state")
	case t.undoneBy != "" && t.undoneBy != in.GetUndoneBy():
		// The reverse is no fault: after a restore, an undo is known by its business key alone.
		return errors.New("its receipts say that it has been undone by " + t.undoneBy)
	case t.restored:
		return nil // a restore presumes attempts, and withdraws approvals and executors
	case len(t.passkeys) != len(in.GetApprovals()):
		return errors.New("its receipts have other approvals")
	case t.attempts != in.GetAttempts() || (t.executor != "" && t.executor != in.GetExecutor()):
		return errors.New("its receipts tell of other attempts, or of another executor")
	}
	return nil
}

// checkNotOld tells an intent that went on while its page was being made from a row that is an old copy.
func (c *console) checkNotOld(ctx context.Context, review *remitv1.ReviewIntentResponse, steps []step) error {
	if review.GetReceipts() >= int64(len(steps)) {
		return nil
	}
	again, err := c.review.ReviewIntent(ctx, &remitv1.ReviewIntentRequest{IntentId: review.GetIntent().GetId()})
	if err == nil && again.GetReceipts() < int64(len(steps)) {
		return errors.New("its receipts go further than its row, which is an old copy")
	}
	return nil
}
