//go:build integration || slow

package faultrun_test

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// withdrawal is a change that takes authority away for good. Once any answer has said that it holds,
// it must hold at the end of the run, and no payment may follow it.
type withdrawal struct {
	*method
	// agent meets no other withdrawal. Its order is approved, and waits to be executed.
	agent   *subAgent
	waiting *order
	// looksFirst makes a caller in doubt read before it sends again, and believe what it reads.
	looksFirst bool

	tries atomic.Int64
	// acknowledgedBy says which answer the caller believed. It is set before done is closed.
	acknowledgedBy string
	done           chan struct{}
}

// method is one way to take authority away.
type method struct {
	name string
	// stopsAgent is false if it stops only the waiting order.
	stopsAgent bool
	send       func(context.Context, *grpc.ClientConn, *withdrawal) error
	holds      func(context.Context, *grpc.ClientConn, *withdrawal) (bool, error)
	// by is the principal that sends and reads.
	by string
}

var (
	cancellation    = &method{name: "cancellation", by: "lead", send: cancelIntent, holds: isCancelled}
	grantRevocation = &method{name: "revocation of a grant", by: "lead", stopsAgent: true, send: revokeGrant, holds: isGrantRevoked}
	tokenRevocation = &method{name: "revocation of a token", by: "operator", stopsAgent: true, send: revokeToken, holds: isTokenRevoked}
	lastingFreeze   = &method{name: "freeze", by: "operator", stopsAgent: true, send: freezeAgent, holds: isFrozen}

	methods = []*method{cancellation, grantRevocation, tokenRevocation, lastingFreeze}
)

func cancelIntent(ctx context.Context, conn *grpc.ClientConn, w *withdrawal) error {
	_, err := remitv1.NewIntentServiceClient(conn).Cancel(ctx, &remitv1.CancelRequest{IntentId: w.waiting.id})
	return err
}

func isCancelled(ctx context.Context, conn *grpc.ClientConn, w *withdrawal) (bool, error) {
	resp, err := remitv1.NewIntentServiceClient(conn).GetIntent(ctx, &remitv1.GetIntentRequest{IntentId: w.waiting.id})
	return resp.GetIntent().GetState() == remitv1.State_STATE_CANCELLED, err
}

func revokeGrant(ctx context.Context, conn *grpc.ClientConn, w *withdrawal) error {
	_, err := remitv1.NewAuthorityServiceClient(conn).RevokeGrant(ctx, &remitv1.RevokeGrantRequest{Grant: w.agent.grant, Reason: "fault run"})
	return err
}

func isGrantRevoked(ctx context.Context, conn *grpc.ClientConn, w *withdrawal) (bool, error) {
	grant, err := findGrant(ctx, conn, w.agent.grant)
	return grant.GetDead() != nil, err
}

func findGrant(ctx context.Context, conn *grpc.ClientConn, name string) (*remitv1.Grant, error) {
	resp, err := remitv1.NewAuthorityServiceClient(conn).ListGrants(ctx, &remitv1.ListGrantsRequest{IncludeDead: true, PageSize: 1000})
	for _, grant := range resp.GetGrants() {
		if grant.GetName() == name {
			return grant, nil
		}
	}
	return nil, err
}

func revokeToken(ctx context.Context, conn *grpc.ClientConn, w *withdrawal) error {
	_, err := remitv1.NewAuthorityServiceClient(conn).RevokeToken(ctx, &remitv1.RevokeTokenRequest{TokenId: w.agent.tokenID, Reason: "fault run"})
	return err
}

func isTokenRevoked(ctx context.Context, conn *grpc.ClientConn, w *withdrawal) (bool, error) {
	// A replica that has not yet heard of the agent lists no token either.
	if grant, err := findGrant(ctx, conn, w.agent.grant); grant == nil {
		return false, err
	}
	resp, err := remitv1.NewAuthorityServiceClient(conn).ListTokens(ctx, &remitv1.ListTokensRequest{Principal: w.agent.name})
	return len(resp.GetTokens()) == 0, err
}

func freezeAgent(ctx context.Context, conn *grpc.ClientConn, w *withdrawal) error {
	_, err := remitv1.NewAuthorityServiceClient(conn).Freeze(ctx, &remitv1.FreezeRequest{Principal: w.agent.name, Reason: "fault run"})
	return err
}

func isFrozen(ctx context.Context, conn *grpc.ClientConn, w *withdrawal) (bool, error) {
	resp, err := remitv1.NewAuthorityServiceClient(conn).ListGrants(ctx, &remitv1.ListGrantsRequest{PageSize: 1})
	return slices.ContainsFunc(resp.GetFreezes(), func(f *remitv1.Freeze) bool { return f.GetPrincipal() == w.agent.name }), err
}

// newWithdrawal has the agent propose the order that will wait.
func (r *run) newWithdrawal(m *method, agent *subAgent) *withdrawal {
	w := &withdrawal{method: m, agent: agent, waiting: r.newProbe("lead", agent), done: make(chan struct{})}
	if in := r.propose(w.waiting); in.GetState() != remitv1.State_STATE_APPROVED {
		r.t.Fatalf("the order of %s should wait, and is %v", agent.name, in)
	}
	r.withdrawals = append(r.withdrawals, w)
	return w
}

// insist asks until an answer says that the withdrawal holds, and never again after that. A further
// repeat would mend a change that a failover has lost, and hide the loss.
func (r *run) insist(w *withdrawal) {
	defer close(w.done)
	by, err := call(r.site, r.tokens[w.by], func(ctx context.Context, conn *grpc.ClientConn) (string, error) {
		return w.try(ctx, conn)
	})
	if err != nil {
		r.violation("error", "the %s for %s: %v", w.name, w.agent.name, err)
		return
	}
	w.acknowledgedBy = by
	if w.stopsAgent {
		w.agent.stopped = time.Now()
	} else {
		w.waiting.cancelled = true
	}
	r.figures.add("acknowledged: "+w.name, 1)
	r.figures.add("acknowledged by "+by, 1)
}

// callersPatience is how long the caller of a withdrawal waits for each answer.
const callersPatience = 2 * time.Second

func (w *withdrawal) try(ctx context.Context, conn *grpc.ClientConn) (acknowledgedBy string, err error) {
	defer w.tries.Add(1)
	inDoubt := w.tries.Load() > 0
	if inDoubt {
		time.Sleep(500 * time.Millisecond) // so that a count of tries also spans some time
	}
	// Every fourth try waits as long as any call may, so that a slow machine still answers.
	if w.tries.Load()%4 != 3 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callersPatience)
		defer cancel()
	}
	if !inDoubt {
		return "the first answer", w.send(ctx, conn, w)
	}
	if w.looksFirst {
		if holds, err := w.holds(ctx, conn, w); holds || err != nil {
			return "a read", err
		}
	}
	return "a repeat", w.send(ctx, conn, w)
}

func (w *withdrawal) ended() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

// defy has the agent try what the withdrawal forbids.
func (r *run) defy(w *withdrawal) {
	<-w.done
	if w.stopsAgent {
		r.probe("lead", w.agent)
	}
	r.place(w.waiting)
}

// withdraw stops the sub-agent that takes the lead's orders, or cancels one of its orders. A stopped one
// stays at work for a moment.
func (r *run) withdraw(m *method) {
	w := r.newWithdrawal(m, r.current.Load())
	w.looksFirst = r.dice.IntN(2) == 0
	r.insist(w)
	r.defy(w)
	r.current.Store(r.lend())
}

// judgeWithdrawals asks the replicas that saw the faults, and one that knows only what the ledger kept.
func (r *run) judgeWithdrawals() {
	r.replicas[0].kill()
	r.replicas[0].start()
	for _, w := range r.withdrawals {
		var deniers []string
		for i, replica := range r.replicas {
			holds, err := call(r.site, r.tokens[w.by], func(ctx context.Context, _ *grpc.ClientConn) (bool, error) {
				return w.holds(ctx, replica.conn.Load(), w)
			})
			must(r.t, err)
			if !holds {
				deniers = append(deniers, strconv.Itoa(i))
			}
		}
		if w.acknowledgedBy != "" && deniers != nil {
			r.violation("lost answer", "the %s for %s was acknowledged by %s, and does not hold on replicas %v", w.name, w.agent.name, w.acknowledgedBy, deniers)
		}
	}
}
