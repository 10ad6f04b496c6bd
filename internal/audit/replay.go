package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/ids"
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
	if _, err := r.history.bundle(); !s.hasInput(e) || errors.Is(err, errNoFiles) {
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
		if allowed && need.Signed && !slices.Contains(e.Signed, need.Group) {
			return fmt.Errorf("evaluated again, the policy asks that the approvals from %s be signed", need.Group)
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
	instance, seen, err := bindAt(active, s, e)
	if err != nil {
		return action.Verdict{}, err
	}
	if len(active.Action(s.Action).Spec.Requires) > 0 {
		if err := r.checkRequired(s, instance, e); err != nil {
			return action.Verdict{}, err
		}
	}
	proposer, gone := r.history.graph.Principal(s.Proposer, e.Time)
	if told := e.Proposer; gone != nil || r.history.graph.Canonical(told.ID) != proposer.ID || told.Kind != string(proposer.Kind) || !slices.Equal(told.Groups, proposer.Groups) {
		return action.Verdict{}, fmt.Errorf("the policy was told of another proposer than the bundle makes of %s", s.Proposer.ID)
	}
	// Release 1 told it of a renamed principal's sub-agent by the old name.
	proposer.ID = e.Proposer.ID
	arithmetic, err := policy.ArithmeticNamed(e.Arithmetic)
	if err != nil {
		return action.Verdict{}, err
	}
	return instance.Decide(r.ctx, action.Circumstances{
		Derived: action.Derived{Resources: s.Resources, Amount: s.Amount, Unit: s.Unit},
		Purpose: s.Purpose, Proposer: proposer, Now: e.Time, Evidence: seen.Evidence, Arithmetic: arithmetic,
		Requires: e.Prerequisites, Batch: s.member,
	})
}

// checkRequired holds the business keys that a decision names as prerequisites to those that its params give.
func (r *reader) checkRequired(s *Story, instance *action.Instance, e *receipts.Entry) error {
	required, err := instance.Under(s.Content().Arithmetic).Requires(r.ctx)
	for _, p := range required {
		if e.Prerequisites[p.Name].Key != p.Key {
			return fmt.Errorf("worked out again, its params require another business key as %s", p.Name)
		}
	}
	return err
}

// hasInput reports whether the export has all that a decision was made on.
func (s *Story) hasInput(decision *receipts.Entry) bool {
	return s.detail != nil && (decision.Beside != nil || decision.Detail == "")
}

// bindAt binds an intent's params to a bundle's action, with the facts that a decision saw.
func bindAt(b *bundle.Bundle, s *Story, decision *receipts.Entry) (*action.Instance, intent.Seen, error) {
	var detail struct{ Data intent.Seen }
	if decision.Proposer == nil || (decision.Beside != nil && json.Unmarshal(decision.Beside, &detail) != nil) {
		return nil, detail.Data, errors.New("it does not record what the policy was given")
	}
	instance, err := bind(b, s, detail.Data.Facts)
	return instance, detail.Data, err
}

func bind(b *bundle.Bundle, s *Story, facts json.RawMessage) (*action.Instance, error) {
	declared := b.Action(s.Action)
	if declared == nil {
		return nil, fmt.Errorf("its bundle has no action %s", s.Action)
	}
	instance, err := declared.Rebind(s.Content().Params, s.ID, s.ProposedAt)
	if err != nil {
		return nil, err
	}
	return instance, instance.SetFacts(facts)
}

// derive works out an intent's amount and business keys from its params again, and holds its first attempt to them.
func (r *reader) derive(s *Story, attempt *receipts.Entry) error {
	if s.detail == nil || s.bundle == nil || s.unrecorded {
		return nil
	}
	content := s.Content()
	instance, err := bind(s.bundle, s, content.Facts)
	if err != nil {
		return err
	}
	derived, err := instance.Under(content.Arithmetic).Derive(r.ctx)
	if err != nil {
		return err
	}
	if !authority.SameAmount(derived.Amount, s.Amount) || derived.Unit != s.Unit || !slices.Equal(derived.Resources, s.Resources) {
		return errors.New("worked out again, its params give another amount or resource")
	}
	keys := ids.BusinessKeys(s.Action, derived.BusinessKey)
	if content.Compensates != "" {
		keys = append(keys, ids.UndoKey(content.Compensates))
	}
	for _, key := range keys {
		if attempt.Takes == nil || !slices.Contains(attempt.Takes.Keys, key) {
			return fmt.Errorf("it did not take the business key %s, which its params give", key)
		}
	}
	return nil
}
