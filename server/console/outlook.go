package console

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// prospect tells an approver what would follow an approval.
type prospect struct {
	Text    string
	Reasons []*remitv1.Reason
	// Tone is set if the intent would not simply be sent.
	Tone string
}

// Prospect words the outlook.
func (d intentData) Prospect() prospect {
	outlook := d.GetOutlook()
	p := prospect{Reasons: outlook.GetReasons(), Tone: "warn"}
	switch state := outlook.GetState(); {
	case outlook == nil:
		p.Text = "Remit cannot say just now what would follow. It may be sent as soon as it is approved."
	case state == remitv1.State_STATE_EXECUTING && d.openSeats() == 0:
		p.Text = "Its seats are filled, but it has not been decided since. Any approval now has Remit check it once more, and send it."
	case state == remitv1.State_STATE_EXECUTING && d.openSeats() == 1 && d.GetSeatOpen() && !d.NeedsChanged():
		return prospect{Text: "Yours is the last approval. Remit then checks it once more, and sends it."}
	case state == remitv1.State_STATE_EXECUTING && d.openSeats() == 1 && d.NeedsChanged():
		p.Text = "The approvals that it needs have changed since it was last decided, so yours may be the last. Remit then sends it."
	case state == remitv1.State_STATE_EXECUTING:
		return prospect{Text: "Once it has all its approvals, Remit checks it once more and sends it."}
	case state == remitv1.State_STATE_DUPLICATE:
		p.Text = "As things stand, it will not be sent: another request already does the same."
		p.Reasons = nil // the page lists that one
	case state == remitv1.State_STATE_DENIED:
		p.Text = "As things stand, it will not be sent: an approval would end it as denied."
	case state == remitv1.State_STATE_EXPIRED:
		p.Text = "Its time has run out, so it will not be sent."
		p.Reasons = nil
	case len(p.Reasons) > 0:
		p.Text = "It is held. Once approved, it is sent when the hold ends, unless it has expired by then."
	default:
		return prospect{Text: "Once it is approved, it is sent when an agent asks for that. None has asked yet."}
	}
	return p
}

// Needs are the approvals that a decision would ask for now, as far as that is known.
func (d intentData) Needs() []*remitv1.Requirement {
	if d.GetOutlook() != nil {
		return d.GetOutlook().GetRequirements()
	}
	return d.GetIntent().GetRequirements()
}

// NeedsChanged reports whether a new bundle or a budget has changed them since the latest decision.
func (d intentData) NeedsChanged() bool {
	return !slices.EqualFunc(d.Needs(), d.GetIntent().GetRequirements(), func(a, b *remitv1.Requirement) bool {
		return a.GetGroup() == b.GetGroup() && a.GetCount() == b.GetCount()
	})
}

// Stalled reports whether the intent needs a new decision to go on, which even a repeated approval brings about.
func (d intentData) Stalled() bool { return d.openSeats() == 0 || d.NeedsChanged() }

func (d intentData) openSeats() (open int32) {
	for _, r := range d.Needs() {
		open += r.GetCount() - r.GetFilled()
	}
	return open
}

// fallbackFrom is when a requirement's fallback may begin to approve.
func fallbackFrom(in *remitv1.Intent, r *remitv1.Requirement) *timestamppb.Timestamp {
	return timestamppb.New(in.GetProposedAt().AsTime().Add(r.GetFallback().GetAfter().AsDuration()))
}

func isPast(t *timestamppb.Timestamp) bool { return !time.Now().Before(t.AsTime()) }
