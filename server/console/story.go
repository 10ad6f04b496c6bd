package console

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// step is one receipt on a timeline.
type step struct {
	*remitv1.Receipt
	Said receipts.Receipt
	// Note is a person's own words. Remarks are Remit's.
	Note    string
	Remarks []string
}

// story reads an intent's first receipts, up to a page of them, and checks them.
func (c *console) story(ctx context.Context, review *remitv1.ReviewIntentResponse) ([]step, proof, error) {
	in := review.GetIntent()
	// Asking for a checkpoint first gives every receipt so far its position.
	head, headErr := c.audit.GetCheckpoint(ctx, &remitv1.GetCheckpointRequest{})
	found, err := c.audit.ListReceipts(ctx, &remitv1.ListReceiptsRequest{IntentId: in.GetId(), PageSize: maxAPIPage})
	if err != nil {
		return nil, proof{}, err
	}
	steps := make([]step, len(found.GetReceipts()))
	for i, r := range found.GetReceipts() {
		steps[i], err = stepOf(r)
		if err != nil {
			return nil, proof{}, err
		}
	}
	var p proof
	whole := found.GetNextPageToken() == ""
	if err := cmp.Or(checkChain(in, steps, whole), checkClaims(review, steps, whole), c.checkNotOld(ctx, review, steps)); err != nil {
		p.Broken = err.Error()
	} else if headErr != nil {
		_, p.Unchecked = explain(headErr)
	} else if p = c.prove(ctx, head, steps); !whole {
		p.Unchecked = fmt.Sprintf("only the first %d receipts are shown and checked; `remit receipts` lists the rest", len(steps))
	}
	return steps, p, nil
}

func stepOf(r *remitv1.Receipt) (s step, err error) {
	s.Receipt = r
	s.Said, err = receipts.Parse([]byte(r.GetBody()))
	var detail struct {
		Data struct {
			Note, Message string
			Reasons       []struct{ Code, Message string }
		}
	}
	// The first detail is the proposal, which the page shows in full.
	if r.GetSequence() > 0 && json.Unmarshal([]byte(r.GetDetail()), &detail) == nil {
		s.Note = detail.Data.Note
		for _, reason := range detail.Data.Reasons {
			// That one tells an agent to wait. The page says whose approval is needed.
			if reason.Code != "APPROVAL_REQUIRED" {
				s.Remarks = append(s.Remarks, reason.Message)
			}
		}
		if message := detail.Data.Message; !strings.Contains(strings.Join(s.Remarks, " "), message) {
			s.Remarks = slices.Insert(s.Remarks, 0, message)
		}
	}
	return s, err
}

var undoHeadlines = map[string]string{
	receipts.OutcomeUndoBegun:  "An undo began",
	receipts.OutcomeUndoFailed: "The undo ended without effect, so this still stood",
	receipts.OutcomeUndone:     "Undone",
}

// FollowsUndo reports whether the step tells of the intent that undoes this one.
func (s step) FollowsUndo() bool {
	return s.Said.Kind == receipts.KindResolution && undoHeadlines[s.Said.Outcome] != ""
}

// Headline says what the step was.
func (s step) Headline() string {
	if s.FollowsUndo() {
		return undoHeadlines[s.Said.Outcome]
	}
	if s.Said.Outcome == "cancelled" && s.Said.Actor == "" && s.Said.Batch != "" {
		return "Cancelled, because its batch stopped"
	}
	switch outcome := words(s.Said.Outcome); s.Said.Kind {
	case receipts.KindAttempt:
		return fmt.Sprintf("Attempt %d began", s.Said.Attempt)
	case receipts.KindEffect:
		return fmt.Sprintf("Attempt %d: %s", s.Said.Attempt, outcome)
	case receipts.KindReadback, receipts.KindResolution:
		return words(string(s.Said.Kind)) + ": " + outcome
	default:
		return outcome
	}
}
