package audit

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/money"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/receipts"
)

// Story is what the log says about one intent.
type Story struct {
	ID, Digest string
	// Position is that of its first receipt.
	Position int64
	authority.Request
	// Units is what the bundle that it was proposed under declared of its unit.
	Units               money.Units
	State               intent.State
	ProposedAt, EndedAt time.Time
	Proposer            authority.Actor
	Executor            string
	Approvers           []authority.Actor
	Attempts            int
	// RestsOn is what its final state assumes, if anything.
	RestsOn string
	// Recovered says that a restore lost its attempt, so that the log cannot show that attempt's authority.
	Recovered bool

	detail []byte
	// allowed is the previous receipt, if that was a decision which allowed.
	allowed     *receipts.Receipt
	lastAttempt int
	// required is the approvals that the latest attempt had. enacted says that a change has rested on them.
	required map[string]int
	enacted  bool
}

// Content is what was asked for. It is empty if that was erased.
func (s *Story) Content() pin.Content {
	content, _ := pin.Open(s.detail, s.Digest)
	return content
}

func (s *Story) mayHaveActed() bool { return s.State == intent.Succeeded || !s.State.Final() }

func actor(r *receipts.Receipt) authority.Actor {
	return authority.Actor{ID: r.Actor, Claim: (*authority.Claim)(r.Claim)}
}

func (r *reader) begin(e *receipts.Entry) (*Story, error) {
	if e.Kind != receipts.KindIntent || (e.Outcome != "proposed" && e.Outcome != "recovered") {
		return nil, errors.New("an intent must begin with its proposal")
	}
	if e.Detail == "" {
		return nil, errors.New("it names no content, so the intent has no digest")
	}
	r.findings.Intents++
	s := &Story{
		ID: e.Chain, Digest: e.Detail, Position: e.Position, ProposedAt: e.Time, Proposer: actor(&e.Receipt), Recovered: e.Outcome == "recovered",
		Request: authority.Request{Action: e.Action, Resources: e.Resources, Purpose: e.Purpose, Amount: e.Amount, Unit: e.Unit},
	}
	if r.Each != nil || r.Decisions {
		s.detail = bytes.Clone(e.Beside)
	}
	active, err := r.history.bundle()
	if err != nil {
		return nil, err
	}
	s.Units = active.Units.Only(e.Unit)
	if active.Evidence[e.Action] != nil && !s.Recovered {
		r.findings.Evidenced++
	}
	if action := active.Action(e.Action); action != nil {
		s.Target = action.Target
	}
	return s, nil
}

func (r *reader) step(s *Story, e *receipts.Entry) (err error) {
	if e.Action != s.Action || e.Unit != s.Unit || (e.Amount == nil) != (s.Amount == nil) || (e.Amount != nil && *e.Amount != *s.Amount) {
		return errors.New("its action or amount is not the one that was proposed")
	}
	lost := e.Outcome == "recovered" || e.Outcome == "restored" || (intent.State(e.State) == intent.Unknown && s.Attempts == 0)
	if lost && len(r.findings.Restores) == 0 {
		return errNoRestore
	}
	allowed := s.allowed
	s.allowed = nil
	switch e.Kind {
	case receipts.KindApproval:
		err = r.approval(s, e)
	case receipts.KindDecision:
		err = r.decision(s, e)
	case receipts.KindAttempt:
		err = r.attempt(s, e, allowed)
	case receipts.KindEffect:
		if e.Attempt > s.lastAttempt && !s.Recovered {
			err = fmt.Errorf("it reports on attempt %d, which was never begun", e.Attempt)
		}
	}
	if err != nil || e.State == "" {
		return err
	}
	return s.move(e)
}

func (r *reader) approval(s *Story, e *receipts.Entry) error {
	if e.Digest != s.Digest {
		return errors.New("it names another digest than the intent's")
	}
	if e.Outcome == "approved" {
		r.findings.Approvals++
		s.Approvers = append(slices.DeleteFunc(s.Approvers, func(a authority.Actor) bool { return a.ID == e.Actor }), actor(&e.Receipt))
	}
	return nil
}

func (r *reader) decision(s *Story, e *receipts.Entry) error {
	if e.Outcome == "allowed" {
		s.allowed = new(e.Receipt)
	}
	if r.Decisions {
		return r.replay(s, e)
	}
	return nil
}

func (r *reader) attempt(s *Story, e *receipts.Entry, allowed *receipts.Receipt) error {
	switch {
	case allowed == nil:
		return errors.New("no decision allowed this attempt")
	case e.Attempt <= s.lastAttempt:
		return fmt.Errorf("attempt %d comes after attempt %d", e.Attempt, s.lastAttempt)
	case s.State == intent.Processing || s.State == intent.Escalated:
		return fmt.Errorf("an intent that is %s must never be sent again", s.State)
	}
	r.findings.Attempts++
	s.Attempts++
	s.lastAttempt = e.Attempt
	s.Executor = e.Actor
	s.required = maps.Clone(allowed.Requires)
	// The rule for changes has no fallback, so seats that others could fill do not meet it.
	maps.DeleteFunc(s.required, func(group string, _ int) bool { return allowed.Fallbacks[group].Group != "" })
	lapsed, err := r.history.permits(s, actor(&e.Receipt), allowed)
	if lapsed {
		r.findings.AfterLapse++
	}
	return err
}

func (s *Story) move(e *receipts.Entry) error {
	to := intent.State(e.State)
	switch {
	case to == intent.Unknown && s.Attempts == 0:
		// Only a restore does this: the attempt, if there was one, is lost.
		s.Recovered = true
	case to.Waiting():
		s.Recovered = false
	case to == intent.Executing && e.Kind != receipts.KindAttempt:
		return errors.New("only an attempt can make an intent EXECUTING")
	case (to == intent.Succeeded || to == intent.Processing) && s.Attempts == 0 && !s.Recovered:
		return fmt.Errorf("the intent is %s with no attempt", to)
	}
	s.State = to
	if to.Final() {
		s.EndedAt = e.Time
		s.RestsOn = e.RestsOn
	}
	return nil
}

// afterTheEnd accepts what may follow a final state: late news, notes and erasure.
func afterTheEnd(e *receipts.Entry) error {
	if e.State != "" || !slices.Contains([]receipts.Kind{receipts.KindEffect, receipts.KindReadback, receipts.KindResolution}, e.Kind) {
		return errors.New("the intent had already ended")
	}
	return nil
}
