package access

import (
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// Decide asks the grants, the freezes and the budgets about an intent at a given time.
func (a *Authority) Decide(question authority.Question, at time.Time) authority.Ruling {
	a.lock()
	defer a.unlock()
	return a.graph.Decide(question, at)
}

// Tally counts an intent's approvals as they stand now.
func (a *Authority) Tally(in *intent.Intent) intent.Tally {
	now := a.lock()
	defer a.unlock()
	return in.Tally(a.graph, now)
}

// PresumedCharges gives the charges for an effect whose decision a restore has lost.
func (a *Authority) PresumedCharges(req authority.Request, parties []string) []authority.Charge {
	now := a.lock()
	defer a.unlock()
	return a.graph.PresumedCharges(req, parties, now)
}

// Restoring reports whether a restore has been marked and not finished.
func (a *Authority) Restoring() bool {
	a.lock()
	defer a.unlock()
	return a.graph.Restoring()
}

// MayStillPropose reports whether the credential that an intent was proposed with still counts.
func (a *Authority) MayStillPropose(proposer authority.Actor) bool {
	now := a.lock()
	defer a.unlock()
	_, gone := a.graph.Proposer(proposer, now)
	return gone == nil
}

// Grant gives the grant of this name, or nil.
func (a *Authority) Grant(name string) *authority.Grant {
	a.lock()
	defer a.unlock()
	return a.graph.Grant(name)
}

// Freezes lists the freezes in force.
func (a *Authority) Freezes() []authority.FreezeOrder {
	a.lock()
	defer a.unlock()
	return a.graph.Freezes()
}

// token gives a token that has not been pruned, and says whether it is live.
func (a *Authority) token(id string) (token authority.Token, live bool) {
	now := a.lock()
	defer a.unlock()
	token, known := a.graph.Token(id)
	return token, known && token.Live(now)
}
