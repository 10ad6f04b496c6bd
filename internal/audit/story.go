package audit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/ids"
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
	// Batch is the id of its batch, if any, and member its place there.
	Batch  string
	member *receipts.Member
	// Compensates is the intent that it undoes, if any.
	Compensates string
	// RestsOn is what its final state assumes, if anything.
	RestsOn string
	// Recovered says that a restore lost its attempt, so that the log cannot show that attempt's authority.
	Recovered bool
	// Faulty says that one of its receipts is among the faults, and AfterGap that some are missing.
	Faulty, AfterGap bool

	detail []byte
	// bundle is the one that it was proposed under. It is kept only with the detail, or a replica's
	// follower would hold every open intent's bundle in memory.
	bundle *bundle.Bundle
	// took says that it holds what it has taken, of which these are the charges. unrecorded says that
	// release 1 may have taken more for it.
	took, unrecorded bool
	hasKeys          bool
	charges          []receipts.Charge
	evidence         evidenceState
	// authorFrozen is the freeze that held an author of its evidence at the latest allowing decision.
	authorFrozen *authority.Reason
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
	a := authority.Actor{ID: r.Actor, Claim: (*authority.Claim)(r.Claim)}
	if strings.HasPrefix(r.Credential, ids.TokenPrefix) {
		a.Token = r.Credential
	}
	if r.Assertion != nil {
		a.Passkey = r.Assertion.Passkey
	}
	return a
}

// begin returns a story even with an error, so that the rest of the chain can be followed.
func (r *reader) begin(e *receipts.Entry) (*Story, error) {
	r.findings.Intents++
	s := &Story{
		ID: e.Chain, Digest: e.Detail, Position: e.Position, ProposedAt: e.Time, Proposer: actor(&e.Receipt), Recovered: e.Outcome == "recovered",
		Request:    authority.Request{Action: e.Action, Resources: e.Resources, Purpose: e.Purpose, Amount: e.Amount, Unit: e.Unit},
		unrecorded: e.Credential == "", Batch: e.Batch, member: e.Member, Compensates: e.Link,
	}
	active, err := r.history.bundle()
	if err == nil {
		s.Units = active.Units.Only(e.Unit)
		s.Target = targetOf(active, e.Action)
	}
	if e.Seq == 0 && (r.Each != nil || r.Decisions || (err == nil && active.Evidence[e.Action] != nil)) {
		s.detail = bytes.Clone(e.Beside)
	}
	if s.detail != nil {
		s.bundle = active
	}
	switch {
	case e.Kind != receipts.KindIntent || (e.Outcome != "proposed" && e.Outcome != "recovered"):
		return s, errors.New("an intent must begin with its proposal")
	case e.Detail == "":
		return s, errors.New("it names no content, so the intent has no digest")
	}
	return s, ifJudgeable(cmp.Or(err, r.history.signedIn(&e.Receipt)))
}

func targetOf(b *bundle.Bundle, name string) string {
	if action := b.Action(name); action != nil {
		return action.Target
	}
	return ""
}

// step takes in a receipt whatever is wrong with it, and returns the first such thing.
func (r *reader) step(s *Story, e *receipts.Entry) error {
	fits := r.fits(s, e)
	allowed := s.allowed
	s.allowed = nil
	var err error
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
	moved := s.move(e)
	return cmp.Or(fits, ifJudgeable(err), moved, r.books.keep(s, e), r.memberStep(s, e))
}

func (r *reader) fits(s *Story, e *receipts.Entry) error {
	if e.Action != s.Action || e.Unit != s.Unit || !authority.SameAmount(e.Amount, s.Amount) {
		return errors.New("its action or amount is not the one that was proposed")
	}
	if e.Batch != s.Batch || (s.Batch == "") != (s.member == nil) {
		return errors.New("it names another batch than the intent's")
	}
	lost := e.Outcome == "recovered" || e.Outcome == "restored" || (intent.State(e.State) == intent.Unknown && s.Attempts == 0) ||
		(e.Takes != nil && e.Takes.Presumed)
	if lost && len(r.findings.Restores) == 0 && !r.history.withheld {
		return errNoRestore
	}
	return nil
}

func (r *reader) approval(s *Story, e *receipts.Entry) error {
	if e.Outcome == "approved" {
		r.findings.Approvals++
		s.Approvers = append(slices.DeleteFunc(s.Approvers, func(a authority.Actor) bool { return a.ID == e.Actor }), actor(&e.Receipt))
	}
	if e.Digest != s.Digest {
		return errors.New("it names another digest than the intent's")
	}
	if err := r.history.signedIn(&e.Receipt); err != nil || e.Assertion == nil {
		return err
	}
	err := r.history.signed(&e.Receipt, r.installation)
	if err == nil {
		r.findings.Signed++
	}
	return err
}

func (r *reader) decision(s *Story, e *receipts.Entry) (err error) {
	if e.Outcome == "allowed" {
		s.allowed = new(e.Receipt)
		err = r.evidence(s, e)
	}
	if r.Decisions {
		return cmp.Or(r.replay(s, e), err)
	}
	return err
}

func (r *reader) attempt(s *Story, e *receipts.Entry, allowed *receipts.Receipt) error {
	previous := s.lastAttempt
	r.findings.Attempts++
	s.Attempts++
	s.lastAttempt = max(previous, e.Attempt)
	s.Executor = e.Actor
	switch {
	case allowed == nil:
		return errors.New("no decision allowed this attempt")
	case e.Attempt <= previous:
		return fmt.Errorf("attempt %d comes after attempt %d", e.Attempt, previous)
	case s.State == intent.Processing || s.State == intent.Escalated:
		return fmt.Errorf("an intent that is %s must never be sent again", s.State)
	}
	s.required = maps.Clone(allowed.Requires)
	// The rule for changes has no fallback, so seats that others could fill do not meet it.
	maps.DeleteFunc(s.required, func(group string, _ int) bool { return allowed.Fallbacks[group].Group != "" })
	r.countAttempt(s, e)
	var usage authority.Usage
	priced := r.books != nil && s.Attempts == 1 && e.Credential != ""
	if priced {
		usage = r.books.usage
	}
	lapsed, err := r.history.permits(s, &e.Receipt, allowed, usage)
	if lapsed {
		r.findings.AfterLapse++
	}
	if errors.Is(err, errNoFiles) {
		r.findings.Unjudged++
	}
	if err == nil && s.authorFrozen != nil {
		err = fmt.Errorf("it was begun although a freeze held its %s", s.authorFrozen.Message)
	}
	if err == nil {
		err = r.prerequisitesStand(s, allowed)
	}
	if err == nil && priced && r.Decisions {
		return r.derive(s, e)
	}
	return err
}

// countAttempt notes what of an attempt could be checked.
func (r *reader) countAttempt(s *Story, e *receipts.Entry) {
	if e.Credential == "" {
		r.findings.Unrecorded++
	}
	switch s.evidence {
	case checked:
		r.findings.Evidence++
	case unchecked:
		r.findings.UncheckedEvidence++
	}
}

func (s *Story) move(e *receipts.Entry) (err error) {
	to := intent.State(e.State)
	switch {
	case to == "":
		return nil
	case to == intent.Unknown && s.Attempts == 0:
		// Only a restore does this: the attempt, if there was one, is lost.
		s.Recovered = true
	case to.Waiting():
		s.Recovered = false
	case to == intent.Executing && e.Kind != receipts.KindAttempt:
		err = errors.New("only an attempt can make an intent EXECUTING")
	case (to == intent.Succeeded || to == intent.Processing) && s.Attempts == 0 && !s.Recovered:
		err = fmt.Errorf("the intent is %s with no attempt", to)
	}
	s.State = to
	if to.Final() {
		s.EndedAt = e.Time
		s.RestsOn = e.RestsOn
	}
	return err
}

// afterTheEnd accepts what may follow a final state: late news, notes, erasure, and word of an undo.
func afterTheEnd(e *receipts.Entry) error {
	freesKeys := e.Outcome == receipts.OutcomeUndone && e.Returns != nil && e.Returns.Charges == nil
	if e.State != "" || (e.Returns != nil && !freesKeys) || !slices.Contains([]receipts.Kind{receipts.KindEffect, receipts.KindReadback, receipts.KindResolution}, e.Kind) {
		return errors.New("the intent had already ended")
	}
	return nil
}
