package kernel

import (
	"context"
	"encoding/json"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// amender is the state in which a change of authority is decided: nothing else can change it meanwhile.
type amender struct {
	graph *authority.Graph
	edition
	now time.Time
	// by is the caller, or the zero Principal for the owner of the database and the key file.
	by authority.Principal
	ledger.Amendment
}

// amend changes authority on behalf of a caller, or with nil of the owner.
func (k *Kernel) amend(ctx context.Context, caller *authority.Actor, decide func(*amender) error) error {
	return k.amendAfter(ctx, caller, func(context.Context) (func(*amender) error, error) { return decide, nil })
}

// amendAfter is amend for a decision that must first read the ledger. Nothing is amended in between.
func (k *Kernel) amendAfter(ctx context.Context, caller *authority.Actor, read func(context.Context) (decide func(*amender) error, err error)) error {
	// Catching up first keeps a slow compile of a new bundle out of the transaction.
	if err := k.sync(ctx); err != nil {
		return err
	}
	err := k.ledger.Amend(ctx, func(ctx context.Context, version int64, now time.Time) (ledger.Amendment, error) {
		if err := k.catchUp(ctx, version, false); err != nil {
			return ledger.Amendment{}, err
		}
		decide, err := read(ctx)
		if err != nil {
			return ledger.Amendment{}, err
		}
		k.authority.mu.RLock()
		defer k.authority.mu.RUnlock()
		a := &amender{graph: k.authority.graph, edition: k.authority.edition, now: now}
		if caller != nil {
			var gone *authority.Reason
			if a.by, gone = a.graph.Principal(*caller, now); gone != nil {
				return ledger.Amendment{}, &Error{Kind: Unauthenticated, Reason: *gone}
			}
		}
		err = decide(a)
		return a.Amendment, err
	})
	if err == nil {
		// It has committed. If this fails, the next commit or poll catches up instead.
		_ = k.sync(ctx)
	}
	return err
}

// administrator says who a caller is, if it may administer.
func (k *Kernel) administrator(ctx context.Context, caller authority.Actor) (authority.Principal, error) {
	return k.ifAdministers(k.identify(ctx, caller))
}

// stillAdministers is administrator for a stream, which can outlive a grant or a token.
func (k *Kernel) stillAdministers(caller authority.Actor) (authority.Principal, error) {
	return k.ifAdministers(k.stillPrincipal(caller))
}

// Administers tells the owner of the database whether a principal may administer, as this replica last read it.
func (k *Kernel) Administers(principal string) bool {
	_, err := k.ifAdministers(k.principal(authority.Actor{ID: principal}))
	return err == nil
}

func (k *Kernel) ifAdministers(p authority.Principal, err error) (authority.Principal, error) {
	if err == nil && !ask(k, func(g *authority.Graph, now time.Time) bool { return g.Administers(p, now) }) {
		err = lacks(p, authority.Administer)
	}
	return p, err
}

func (a *amender) administers() bool { return a.by.ID == "" || a.graph.Administers(a.by, a.now) }

func (a *amender) mustAdminister() error {
	if !a.administers() {
		return lacks(a.by, authority.Administer)
	}
	return nil
}

// record adds the amendment's receipt.
func (a *amender) record(outcome, subject, note string) *receipts.Receipt {
	a.Steps = append(a.Steps, intent.Step{
		Receipt: receipts.Receipt{Kind: receipts.KindAuthority, Actor: a.by.ID, Outcome: outcome, Subject: subject},
		Notes:   intent.Notes{Note: note},
	})
	return &a.Steps[len(a.Steps)-1].Receipt
}

// recordTerms adds a receipt that spells out its subject.
func recordTerms[Terms authority.Grant | authority.Token | authority.Scope](a *amender, outcome, subject, note string, terms Terms) (err error) {
	a.record(outcome, subject, note).Terms, err = json.Marshal(terms)
	return err
}

// markOwner says on the latest receipt that it rests on no grant and no approval, if that is so.
func (a *amender) markOwner() {
	if a.by.ID == "" {
		a.Steps[len(a.Steps)-1].Receipt.RestsOn = "owner"
	}
}
