package access

import (
	"context"
	"encoding/json"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// Amendment is one change of authority while it is being decided. Nothing else can change authority
// meanwhile, on any replica. The decision fills in the ledger's part.
type Amendment struct {
	Graph  *authority.Graph
	Active *bundle.Bundle
	Now    time.Time
	// By is the caller, or the zero Principal for the owner of the database and the key file.
	By authority.Principal
	ledger.Amendment

	actor   authority.Actor
	bundles *Bundles
}

// Decision decides an amendment. It runs with the graph locked, so it must not block or call [Authority].
type Decision func(*Amendment) error

// Amend changes authority on behalf of a caller, or with nil of the owner.
func (a *Authority) Amend(ctx context.Context, caller *authority.Actor, decide Decision) error {
	return a.ReadAndAmend(ctx, caller, func(context.Context) (Decision, error) { return decide, nil })
}

// ReadAndAmend is Amend for a decision that must first read the ledger. Nothing is amended in between.
func (a *Authority) ReadAndAmend(ctx context.Context, caller *authority.Actor, read func(context.Context) (Decision, error)) error {
	// Catching up first keeps a slow compile of a new bundle out of the transaction.
	if err := a.Sync(ctx); err != nil {
		return err
	}
	err := a.ledger.Amend(ctx, func(ctx context.Context, standing ledger.Standing, now time.Time) (ledger.Amendment, error) {
		if err := a.catchUp(ctx, func(end ledger.Tip) bool { return end == standing.End }); err != nil {
			return ledger.Amendment{}, err
		}
		decide, err := read(ctx)
		if err != nil {
			return ledger.Amendment{}, err
		}
		return a.decide(caller, now, decide)
	})
	if err == nil {
		// It has committed. If this fails, the next commit or poll catches up instead.
		_ = a.Sync(ctx)
	}
	return err
}

func (a *Authority) decide(caller *authority.Actor, now time.Time, decide Decision) (_ ledger.Amendment, err error) {
	a.lock()
	defer a.unlock()
	amendment := &Amendment{Graph: a.graph, Active: a.active.Bundle, Now: now, bundles: a.Bundles}
	if caller != nil {
		amendment.actor = *caller
		amendment.By, err = principalOf(a.graph, *caller, now)
		if err != nil {
			return ledger.Amendment{}, err
		}
	}
	err = decide(amendment)
	return amendment.Amendment, err
}

func (a *Amendment) byOwner() bool { return a.By.ID == "" }

// MustAdminister refuses a caller who is neither an administrator of the whole installation nor the owner.
func (a *Amendment) MustAdminister() error { return a.MustAdministerTeam("") }

// Record adds a receipt to the amendment.
func (a *Amendment) Record(outcome, subject, note string) *receipts.Receipt {
	a.Steps = append(a.Steps, intent.Step{
		Receipt: receipts.Receipt{
			Kind: receipts.KindAuthority, Outcome: outcome, Subject: subject,
			Actor: a.By.ID, Credential: a.actor.Credential(), Claim: (*receipts.Claim)(a.actor.Claim),
		},
		Notes: intent.Notes{Note: note},
	})
	return &a.Steps[len(a.Steps)-1].Receipt
}

// RecordTerms adds a receipt that spells out its subject.
func RecordTerms[Terms any](a *Amendment, outcome, subject, note string, terms Terms) (err error) {
	a.Record(outcome, subject, note).Terms, err = json.Marshal(terms)
	return err
}

// markOwner says on the latest receipt that it rests on no grant and no approval, if that is so.
func (a *Amendment) markOwner() {
	if a.byOwner() {
		a.Steps[len(a.Steps)-1].Receipt.RestsOn = "owner"
	}
}
