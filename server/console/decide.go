package console

import (
	"slices"
	"strings"

	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// approve names the digest that the page showed, never the one that is stored now.
func (c *console) approve(v *visit) (string, error) {
	note := v.typed("note")
	answer, err := c.intents.Approve(v.Context(), &remitv1.ApproveRequest{IntentId: v.PathValue("id"), Digest: v.PostFormValue("digest"), Note: note, Assertion: v.assertion()})
	if answer.GetNotRecorded() && note != "" && !c.hasNote(v, note) {
		return "", conflict("you had approved this before, and a note cannot be added afterwards")
	}
	return decidedPath(v), err
}

// hasNote tells a form that was sent twice from a second one, whose note would be lost.
func (c *console) hasNote(v *visit, note string) bool {
	found, _ := c.audit.ListReceipts(v.Context(), &remitv1.ListReceiptsRequest{IntentId: v.PathValue("id"), Approver: v.caller.GetPrincipal()})
	return slices.ContainsFunc(found.GetReceipts(), func(r *remitv1.Receipt) bool {
		s, err := stepOf(r)
		return err == nil && s.Note == note
	})
}

// rejection is the question that comes before a rejection. Once there is nothing to reject, it is the intent's page.
func (c *console) rejection(v *visit) (page, error) {
	p, err := c.intent(v)
	if data, ok := p.Data.(intentData); ok && data.GetIntent().GetState() == remitv1.State_STATE_AWAITING_APPROVAL && data.GetCannotApprove() == nil {
		p.template = "reject"
		p.Title = "Reject"
		p.Source = data.Path("/reject")
	}
	return p, err
}

func (c *console) reject(v *visit) (string, error) {
	kind := v.PostFormValue("kind")
	if v.fromPage() && kind != "final" && kind != "revise" {
		return "", errAsk
	}
	note, err := v.required("note", "why, or what should be changed")
	if err != nil {
		return "", err
	}
	answer, err := c.intents.Reject(v.Context(), &remitv1.RejectRequest{
		IntentId: v.PathValue("id"), Digest: v.PostFormValue("digest"), Note: note, Revise: kind == "revise",
	})
	if answer.GetNotRecorded() {
		return "", conflict("it had been rejected already, as you can see below")
	}
	return decidedPath(v), err
}

// decidedKey asks an intent's page to confirm what this person recorded.
const decidedKey = "decided"

func decidedPath(v *visit) string {
	return intentPath(v) + "?" + decidedKey + strings.Replace(inboxView(v), "?", "&", 1)
}

// recorded confirms a decision, and offers the next.
type recorded struct {
	// Step is the receipt, so that a link alone can confirm nothing.
	Step step
	upNext
}

func (c *console) recorded(v *visit, steps []step) *recorded {
	for _, s := range slices.Backward(steps) {
		decision := s.Said.Kind == receipts.KindApproval || s.Said.Kind == receipts.KindResolution && s.Said.Outcome != "erased"
		if !decision || s.GetActor() != v.caller.GetPrincipal() {
			continue
		}
		return &recorded{Step: s, upNext: c.upNext(v)}
	}
	return nil
}

// Headline says what was recorded.
func (r *recorded) Headline() string {
	if slices.Contains(r.Step.Said.Reasons, "REVISION_REQUESTED") {
		return "Your request for changes is recorded"
	}
	return map[string]string{
		"approved":    "Your approval is recorded",
		"rejected":    "Your rejection is recorded",
		"applied":     "Your word that it happened is recorded",
		"not_applied": "Your word that it did not happen is recorded",
	}[r.Step.Said.Outcome]
}
