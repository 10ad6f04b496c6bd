package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// replay evaluates a decision's policy again, if the policy had the last word in it.
func (r *reader) replay(s *Story, e *receipts.Entry) error {
	allowed := e.Outcome == "allowed" || e.Outcome == "approval_required"
	denied := e.Outcome == "denied" && (slices.Contains(e.Reasons, string(intent.PolicyDenied)) || slices.Contains(e.Reasons, string(intent.PolicyNotAllowed)))
	if !allowed && !denied {
		return nil
	}
	if e.Beside == nil && e.Detail != "" {
		r.findings.NotReplayed++
		return nil
	}
	var detail struct{ Data intent.Notes }
	if json.Unmarshal(e.Beside, &detail) != nil || detail.Data.Input == nil {
		return errors.New("it does not record what the policy was given")
	}
	verdict, err := r.evaluate(s, e, detail.Data.Input)
	if err != nil {
		return err
	}
	r.findings.Replayed++
	if verdict.Allow != allowed {
		return fmt.Errorf("evaluated again, the policy gives allow = %t and deny = %q", verdict.Allow, verdict.Deny)
	}
	for _, need := range verdict.Approvals {
		if allowed && e.Requires[need.Group] < need.Count {
			return fmt.Errorf("evaluated again, the policy asks for %d approvals from %s, not %d", need.Count, need.Group, e.Requires[need.Group])
		}
	}
	return nil
}

func (r *reader) evaluate(s *Story, e *receipts.Entry, input json.RawMessage) (action.Verdict, error) {
	active, err := r.history.decidedUnder(&e.Receipt)
	if err != nil {
		return action.Verdict{}, err
	}
	declared := active.Action(s.Action)
	if declared == nil {
		return action.Verdict{}, fmt.Errorf("its bundle has no action %s", s.Action)
	}
	if !s.describedBy(input) {
		return action.Verdict{}, errors.New("the policy was given something other than this intent")
	}
	return declared.Replay(r.ctx, input)
}

// describedBy reports whether a policy's input is about this intent.
func (s *Story) describedBy(input json.RawMessage) bool {
	var in struct {
		Action, Purpose, Unit string
		Resources             []string
		Amount                *int64
		Params                json.RawMessage
	}
	if json.Unmarshal(input, &in) != nil || in.Action != s.Action || in.Purpose != s.Purpose || !slices.Equal(in.Resources, s.Resources) ||
		!reflect.DeepEqual(in.Amount, s.Amount) || (in.Amount != nil && in.Unit != s.Unit) {
		return false
	}
	given, givenErr := action.Decode(in.Params)
	asked, askedErr := action.Decode(s.Content().Params)
	return s.detail == nil || (givenErr == nil && askedErr == nil && reflect.DeepEqual(given, asked))
}
