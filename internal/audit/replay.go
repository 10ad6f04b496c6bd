package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/policy"
	"github.com/remit/remit/receipts"
)

// replay evaluates a decision's policy again, if the policy had the last word in it.
func (r *reader) replay(s *Story, e *receipts.Entry) error {
	allowed := e.Outcome == "allowed" || e.Outcome == "approval_required"
	denied := e.Outcome == "denied" && (slices.Contains(e.Reasons, string(intent.PolicyDenied)) || slices.Contains(e.Reasons, string(intent.PolicyNotAllowed)))
	if !allowed && !denied {
		return nil
	}
	if s.detail == nil || (e.Beside == nil && e.Detail != "") {
		r.findings.NotReplayed++
		return nil
	}
	verdict, err := r.evaluate(s, e)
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
		fallback, has := e.Fallbacks[need.Group]
		if has && (fallback.Group != need.Fallback.Group || fallback.From.Before(s.ProposedAt.Add(need.Fallback.After))) {
			return fmt.Errorf("evaluated again, the policy does not let %s stand in for %s from %s", fallback.Group, need.Group, fallback.From.Format(time.RFC3339))
		}
	}
	return nil
}

// evaluate puts the policy's input together again, from the intent and the decision's receipt.
func (r *reader) evaluate(s *Story, e *receipts.Entry) (action.Verdict, error) {
	active, err := r.history.decidedUnder(&e.Receipt)
	if err != nil {
		return action.Verdict{}, err
	}
	declared := active.Action(s.Action)
	if declared == nil {
		return action.Verdict{}, fmt.Errorf("its bundle has no action %s", s.Action)
	}
	var detail struct{ Data intent.Seen }
	if e.Proposer == nil || (e.Beside != nil && json.Unmarshal(e.Beside, &detail) != nil) {
		return action.Verdict{}, errors.New("it does not record what the policy was given")
	}
	proposer, gone := r.history.graph.Principal(s.Proposer, e.Time)
	if told := e.Proposer; gone != nil || r.history.graph.Canonical(told.ID) != proposer.ID || told.Kind != string(proposer.Kind) || !slices.Equal(told.Groups, proposer.Groups) {
		return action.Verdict{}, fmt.Errorf("the policy was told of another proposer than the bundle makes of %s", s.Proposer.ID)
	}
	// Release 1 told it of a renamed principal's sub-agent by the old name.
	proposer.ID = e.Proposer.ID
	instance, err := declared.Rebind(s.Content().Params, s.ID, s.ProposedAt)
	if err != nil {
		return action.Verdict{}, err
	}
	if err := instance.SetFacts(detail.Data.Facts); err != nil {
		return action.Verdict{}, err
	}
	arithmetic, err := policy.ArithmeticNamed(e.Arithmetic)
	if err != nil {
		return action.Verdict{}, err
	}
	return instance.Decide(r.ctx, action.Circumstances{
		Derived: action.Derived{Resources: s.Resources, Amount: s.Amount, Unit: s.Unit},
		Purpose: s.Purpose, Proposer: proposer, Now: e.Time, Evidence: detail.Data.Evidence, Arithmetic: arithmetic,
	})
}
