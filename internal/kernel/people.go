package kernel

import (
	"context"
	"maps"
	"strings"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/receipts"
)

// Approval is what an approver sends.
type Approval struct {
	Digest, Note string
	// Assertion is nil unless a passkey has signed it.
	Assertion *receipts.Assertion
}

// Approve adds the caller's approval of exactly one digest. added is false if it had been given before.
func (k *Kernel) Approve(ctx context.Context, caller authority.Actor, id string, a Approval) (in intent.Intent, added bool, err error) {
	in, err = k.byPerson(ctx, caller, id, a.Note, approving(caller, a, &added))
	return in, added, err
}

func approving(caller authority.Actor, a Approval, added *bool) act {
	return func(ctx context.Context, t *turn, who access.Caller) (*intent.Change, error) {
		if err := access.Forbid(who.CannotApprove(&t.in)); err != nil {
			return nil, err
		}
		if a.Digest == "" {
			return nil, refusal.InvalidField("digest", "it is required; name the digest of the intent as you read it")
		}
		c := t.begin()
		var err error
		*added, err = t.approve(c, caller, who, a)
		if err != nil || (!*added && t.in.State != intent.AwaitingApproval) {
			return nil, err
		}
		// A repeat is decided too, since a new bundle may have left the intent with nothing to wait for.
		err = t.decide(ctx, c, false)
		return onlyIf(c, *added || c.Intent.State != t.in.State || !maps.Equal(c.Intent.Quorum, t.in.Quorum)), err
	}
}

func (t *turn) approve(c *intent.Change, caller authority.Actor, who access.Caller, a Approval) (added bool, err error) {
	switch {
	case a.Assertion != nil:
		err = who.CheckAssertion(a.Assertion, receipts.Approved{Intent: t.in.ID, Digest: a.Digest})
	case a.Digest == t.in.Digest && t.in.State.Waiting() && who.HasSigned(&t.in):
		return false, nil // a repeat must not take the signature away
	default:
		err = access.Forbid(t.in.NeedsSignature(who.Principal, c.Now()))
	}
	if err != nil {
		return false, err
	}
	return c.ApproveSigned(caller, a.Digest, a.Note, a.Assertion)
}

// Reject ends an intent that the caller could approve. stands is false if another rejection had ended it.
func (k *Kernel) Reject(ctx context.Context, caller authority.Actor, id, digest string, r intent.Rejection) (in intent.Intent, stands bool, err error) {
	if r.Revise && strings.TrimSpace(r.Note) == "" {
		return in, false, refusal.InvalidField("note", "it is required with revise; say what should be changed")
	}
	in, err = k.byPerson(ctx, caller, id, r.Note, rejecting(&r, digest))
	return in, in.EndedBy(r), err
}

// rejecting fills in who rejects.
func rejecting(r *intent.Rejection, digest string) act {
	return func(_ context.Context, t *turn, who access.Caller) (*intent.Change, error) {
		if err := access.Forbid(who.CannotApprove(&t.in)); err != nil {
			return nil, err
		}
		r.By = who.ID
		c := t.begin()
		return ifChanged(c, c.Reject(*r, digest))
	}
}

// Cancel withdraws an intent that the caller is a party to.
func (k *Kernel) Cancel(ctx context.Context, caller authority.Actor, id, note string) (intent.Intent, error) {
	return k.byPerson(ctx, caller, id, note, func(_ context.Context, t *turn, who access.Caller) (*intent.Change, error) {
		if err := access.Forbid(who.CannotCancel(&t.in)); err != nil {
			return nil, err
		}
		c := t.begin()
		return ifChanged(c, c.Cancel(who.ID, note))
	})
}

// Resolve records the caller's word on whether the intent took effect, as of so many attempts.
func (k *Kernel) Resolve(ctx context.Context, caller authority.Actor, id string, attempts int, applied bool, note string) (intent.Intent, error) {
	return k.byPerson(ctx, caller, id, note, func(_ context.Context, t *turn, who access.Caller) (*intent.Change, error) {
		if err := access.Forbid(who.CannotResolve(&t.in)); err != nil {
			return nil, err
		}
		c := t.begin()
		return ifChanged(c, c.Resolve(who.ID, attempts, applied, note))
	})
}

// byPerson carries out a person's request, and leaves whatever follows from it to recovery.
func (k *Kernel) byPerson(ctx context.Context, caller authority.Actor, id, note string, do act) (intent.Intent, error) {
	if err := refusal.CheckNote("note", note); err != nil {
		return intent.Intent{}, err
	}
	t, leave, err := k.request(ctx, caller, id, false, do)
	if err != nil {
		return intent.Intent{}, err
	}
	defer leave()
	in := t.in
	if !t.next.IsZero() {
		t.dropParsed()
		k.resumeAfterPerson(t)
	}
	return in, nil
}

// ifChanged is the change unless it failed or recorded no step.
func ifChanged(c *intent.Change, err error) (*intent.Change, error) {
	return onlyIf(c, err == nil && len(c.Steps) > 0), err
}

func onlyIf(c *intent.Change, want bool) *intent.Change {
	if !want {
		return nil
	}
	return c
}
