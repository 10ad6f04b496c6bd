//go:build integration || slow

package faultrun_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"

	"github.com/remit/remit/internal/demo/bank"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var violations = []string{
	"double effect", "effect without authority", "false final state", "overspent budget", "lost answer", "lost checkpoint",
	"ended by load", "too much memory", "left open", "error", "step out of order",
}

// longestFlight is how long after its commit an attempt may still reach the bank: its deadline, a pause
// of its replica, and as much again for a loaded machine.
const longestFlight = 2 * (2*time.Second + longestPause)

// violation fails the run, and spells out the first few of each kind.
func (r *run) violation(kind, format string, args ...any) {
	if r.figures.add("violation: "+kind, 1) <= 5 {
		r.t.Errorf(kind+": "+format, args...)
	}
}

func (r *run) judge() {
	for _, kind := range violations {
		r.figures.add("violation: "+kind, 0)
	}
	orders := map[string]*order{}
	for _, o := range slices.Concat(r.orders, r.probes) {
		if o.id != "" {
			orders[o.id] = o
		}
	}
	intents := map[string]*remitv1.Intent{}
	for _, in := range r.list() {
		intents[in.GetId()] = in
		r.figures.add("intents", 1)
		r.figures.add("intents "+strings.TrimPrefix(in.GetState().String(), "STATE_"), 1)
	}
	for id, o := range orders {
		if in := intents[id]; in == nil {
			r.violation("lost answer", "%s was answered, and is gone", id)
		} else {
			r.note(o, in)
		}
	}
	r.judgeBooks(intents)
	r.judgeRequests(orders, intents)
	r.judgeBudget()
	r.judgeLoad(intents)
	for _, reach := range []string{"intents SUCCEEDED", "intents FAILED", "intents DUPLICATE", "bank: repeated requests", "denied: BUDGET_EXCEEDED", "denied: FROZEN"} {
		if r.figures.add(reach, 0) == 0 {
			r.t.Errorf("the run had no %q, so it proves too little", reach)
		}
	}
}

func (r *run) judgeBooks(intents map[string]*remitv1.Intent) {
	books := byReference(r.bank.Payments())
	paidInvoices := map[string]string{}
	for id, in := range intents {
		paid := slices.DeleteFunc(books[id], func(p bank.Payment) bool { return p.Status == bank.StatusDeclined })
		r.figures.add("bank: payments", len(paid))
		switch succeeded := in.GetState() == remitv1.State_STATE_SUCCEEDED; {
		case len(paid) > 1:
			r.violation("double effect", "%s, a %s, was paid %d times", id, in.GetAction(), len(paid))
		case final(in.GetState()) && succeeded != (len(paid) == 1):
			r.violation("false final state", "%s, a %s, is %v with %v, and the bank has %v", id, in.GetAction(), in.GetState(), in.GetReasons(), paid)
		}
		if in.GetState() == remitv1.State_STATE_DENIED {
			r.figures.add("denied: "+in.GetReasons()[0].GetCode(), 1)
		}
		if invoice := in.GetAction() + " " + in.GetParams().GetFields()["invoice"].GetStringValue(); len(paid) > 0 {
			if other, twice := paidInvoices[invoice]; twice {
				r.violation("double effect", "%s and %s both paid %s", other, id, invoice)
			}
			paidInvoices[invoice] = id
		}
	}
}

// judgeRequests looks at all that reached the bank, whether or not it acted.
func (r *run) judgeRequests(orders map[string]*order, intents map[string]*remitv1.Intent) {
	bodies := map[string]string{}
	for _, request := range r.bank.Requests() {
		id := request.Reference
		r.figures.add("bank: requests", 1)
		if request.Fault != bank.None {
			r.figures.add("fault: request to the bank spoilt", 1)
		}
		if body, again := bodies[id]; again {
			if r.figures.add("bank: repeated requests", 1); body != request.Body {
				r.violation("effect without authority", "%s was sent as %s and as %s", id, body, request.Body)
			}
		}
		bodies[id] = request.Body
		if why := r.forbids(orders[id], intents[id], request); why != "" {
			r.violation("effect without authority", "%s reached the bank, but %s", id, why)
		}
	}
}

func (r *run) forbids(o *order, in *remitv1.Intent, request bank.Request) string {
	switch {
	case in == nil:
		return "the ledger has no such intent"
	case o == nil && request.From == "lead":
		return "" // its sub-agent was revoked before it had an answer
	case o == nil:
		return "nobody was told of it"
	case request.From != o.from || request.Body != fmt.Sprintf(`{"cents":%d,"reference":%q,"to":%q}`, o.cents, o.id, o.to):
		return "it is not what was proposed: " + request.Body
	case o.to == "blocked":
		return "policy denies it"
	case o.cents >= needsApproval && o.approvals < 2:
		return "it was never approved"
	case request.At.Before(o.released):
		return "it was not yet approved and executed"
	case o.cancelled:
		return "it had been cancelled"
	case o.agent != nil && o.agent.wasStoppedFor(o, request):
		return o.agent.name + " had been frozen, or its grant or token revoked"
	case o.from == "chilly" && r.frozenThroughout(o.released, request.At):
		return "its principal was frozen"
	}
	return ""
}

// wasStoppedFor allows for an attempt that had committed before the agent was stopped.
func (a *subAgent) wasStoppedFor(o *order, request bank.Request) bool {
	if a.stopped.IsZero() || (!a.thawed.IsZero() && request.At.After(a.thawed)) {
		return false
	}
	return o.released.After(a.stopped) || request.At.After(a.stopped.Add(longestFlight))
}

func (r *run) frozenThroughout(from, to time.Time) bool {
	return slices.ContainsFunc(r.freezes, func(s span) bool { return from.After(s.from) && to.Before(s.to) })
}

func (r *run) judgeMemory() {
	most := 0
	for _, replica := range r.replicas {
		replica.measure()
		most = max(most, replica.peak)
	}
	r.figures.add("MiB resident in a replica, at most", most>>20)
	if most > memoryBound {
		r.violation("too much memory", "a replica had %d MiB resident, and the bound is %d", most>>20, memoryBound>>20)
	}
}

// judgeBudget also wants Remit's count to agree with the bank's, so that no reservation has leaked.
func (r *run) judgeBudget() {
	var spent int64
	for _, p := range r.bank.Payments() {
		if p.From == "frugal" && p.Status != bank.StatusDeclined {
			spent += p.Cents
		}
	}
	resp, err := call(r.site, r.tokens["frugal"], func(ctx context.Context, conn *grpc.ClientConn) (*remitv1.GetBudgetsResponse, error) {
		return remitv1.NewAuthorityServiceClient(conn).GetBudgets(ctx, &remitv1.GetBudgetsRequest{Grant: "tight"})
	})
	must(r.t, err)
	r.figures.add("tight budget: cents allowed", int(r.budget))
	r.figures.add("tight budget: cents paid", int(spent))
	if use := resp.GetBudgets()[0]; spent > r.budget || use.GetLeft() != r.budget-spent {
		r.violation("overspent budget", "the bank paid %d of %d, and Remit counts %v", spent, r.budget, use)
	}
}
