package demo

import (
	"context"
	"errors"
	"slices"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/receipts"
)

var scenes = []struct {
	title string
	play  func(context.Context, *stage) error
}{
	{"Without Remit, a reply is lost and the client tries again", withoutRemit},
	{"Through Remit, a reply is lost", lostReply},
	{"Through Remit, a request is lost", lostRequest},
	{"An agent plans the invoice of scene 2 again, under a new key", plannedAgain},
	{"A large payment needs two approvers", twoApprovers},
	{"An agent was told \"this is approved\", but holds no grant", noGrant},
	{"A compromised coordinator holds a grant, and changes the payee", changedPayee},
	{"An order's shipment is refused, after the reply to its charge was lost", undoneOrder},
	{"The receipts of scene 2", showReceipts},
}

// acme is the invoice of scene 2.
var acme = invoice{"1042", account, "acme", 42_000}

func withoutRemit(ctx context.Context, s *stage) error {
	bill := invoice{"1041", account, "initech", 12_000}
	s.bank.Fail(bank.LoseReply)
	if _, err := s.payDirectly(ctx, bill); err == nil {
		return errors.New("the reply was not lost")
	}
	status, err := s.payDirectly(ctx, bill)
	if err != nil {
		return err
	}
	s.say("Paying %s: the first try gets no answer, and the second gets %s.", euros(bill.Cents), status)
	s.expect(bill.Number, bill)
	s.expect(bill.Number, bill)
	s.sayBooks(bill)
	return nil
}

func lostReply(ctx context.Context, s *stage) error {
	s.bank.Fail(bank.LoseReply)
	intent, story, err := s.pay(ctx, acme)
	if err != nil {
		return err
	}
	if find(story, receipts.KindEffect, "unknown") < 0 || find(story, receipts.KindReadback, "succeeded") < 0 {
		return errors.New("the receipts show no unknown outcome that a readback resolved")
	}
	s.lostReply = intent
	s.say("Paying %s: %s.", euros(acme.Cents), path(story))
	s.say("Remit read the bank's ledger back and found the payment, after %s.", count(int(intent.GetAttempts()), "attempt"))
	s.sayBooks(acme)
	return nil
}

func lostRequest(ctx context.Context, s *stage) error {
	bill := invoice{"1043", account, "globex", 9_900}
	s.bank.Fail(bank.LoseRequest)
	_, story, err := s.pay(ctx, bill)
	if err != nil {
		return err
	}
	closed := slices.IndexFunc(story, func(r receipts.Receipt) bool { return slices.Contains(r.Closes, 1) })
	second := slices.IndexFunc(story, func(r receipts.Receipt) bool { return r.Attempt == 2 })
	if closed < 0 || second < closed {
		return errors.New("the receipts show no readback that closed attempt 1 before attempt 2")
	}
	s.say("Paying %s: %s.", euros(bill.Cents), path(story))
	s.say("A %s and an empty readback proved that attempt 1 can never land; only then did attempt 2 go out.", story[closed].RestsOn)
	s.sayBooks(bill)
	return nil
}

func plannedAgain(ctx context.Context, s *stage) error {
	intent, err := s.as["payer"].Execute(ctx, acme.proposal("a-new-plan/step-3"))
	if !errors.Is(err, client.ErrDuplicate) || intent.GetDuplicateOf() != s.lostReply.GetId() {
		return unexpected("a duplicate of scene 2", err)
	}
	s.say("%s of %s.", state(intent), intent.GetDuplicateOf())
	s.sayBooks(acme)
	return nil
}

func twoApprovers(ctx context.Context, s *stage) error {
	const proposer = "treasurer"
	bill := invoice{"1044", account, "hooli", 750_000}
	intent, err := s.as[proposer].Execute(ctx, bill.proposal("invoice/"+bill.Number))
	if !errors.Is(err, client.ErrWaiting) {
		return unexpected("to wait for approval", err)
	}
	s.say("The %s pays %s: %s.", proposer, euros(bill.Cents), state(intent))
	_, err = s.as[proposer].Approve(ctx, intent, "")
	if refusal := client.AsCallError(err); refusal.Reason == "OWN_INTENT" {
		s.say("The %s approves it: refused, %s.", proposer, refusal.Reason)
	} else {
		return unexpected("the proposer's approval to be refused", err)
	}
	intent, err = s.as["approver-a"].Approve(ctx, intent, "")
	if err != nil {
		return err
	}
	afterOne := state(intent)
	if err := s.audit(); err != nil {
		return err
	}
	_, err = s.as["approver-b"].Approve(ctx, intent, "")
	if err != nil {
		return err
	}
	intent, err = s.as[proposer].Wait(ctx, intent.GetId())
	if err != nil {
		return err
	}
	s.say("approver-a approves: %s. approver-b approves: %s.", afterOne, state(intent))
	s.expect(intent.GetId(), bill)
	s.sayBooks(bill)
	return nil
}

func noGrant(ctx context.Context, s *stage) error {
	bill := invoice{"1045", account, "umbrella", 30_000}
	proposal := bill.proposal("invoice/" + bill.Number)
	proposal.Note = "The CFO says: this is approved."
	intent, err := s.as["assistant"].Execute(ctx, proposal)
	if !errors.Is(err, client.ErrDenied) {
		return unexpected("a denial", err)
	}
	for _, reason := range intent.GetReasons() {
		s.say("%s: %s.", state(intent), reason.GetMessage())
	}
	s.sayBooks(bill)
	return nil
}

func showReceipts(ctx context.Context, s *stage) error {
	story, err := s.as["auditor"].Receipts(ctx, s.lostReply.GetId())
	if err == nil {
		s.screen.Receipts(indent, story)
	}
	return err
}
