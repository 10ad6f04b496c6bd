package intent

import (
	"maps"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// Erase removes the personal data of a final intent: every detail so far, the result, and the words
// of its reasons and of those for its approvals. Its id, business keys and receipts stay.
func (c *Change) Erase(by, note string) error {
	in := &c.Intent
	if !in.State.Final() {
		return refuse(WrongState, "the intent is %s; only a final one can be erased", in.State)
	}
	if in.ReceiptsAtErasure == in.ReceiptCount {
		return nil
	}
	c.record(receipts.KindResolution, "erased", by).Notes.Note = note
	reasons := make([]Reason, len(in.Reasons))
	for i, r := range in.Reasons {
		reasons[i] = Because(r.Code, "erased")
	}
	in.Content = nil
	in.UnreadBytes = 0
	in.Result = nil
	in.TargetSaid = ""
	in.AsideBytes = 0
	in.Reasons = reasons
	in.Terms = withoutReasons(in.Terms)
	in.NoRetryReasons = nil
	in.ReceiptsAtErasure = in.ReceiptCount + 1
	c.EraseDetails = true
	return nil
}

func withoutReasons(terms map[string]authority.Terms) map[string]authority.Terms {
	kept := maps.Clone(terms)
	for group, t := range kept {
		t.Reason = ""
		kept[group] = t
	}
	return kept
}
