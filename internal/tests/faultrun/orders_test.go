//go:build integration || slow

package faultrun_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const needsApproval = 50001

// order is one payment that an agent wants, and what the run itself saw of it.
type order struct {
	key, invoice, from, to string
	cents                  int64
	level                  *level
	// approvals is how many approvers will say yes. With fewer than two, one rejects it.
	approvals int
	// twoSteps proposes first, and executes by id.
	twoSteps bool
	// regretted is cancelled between the two steps, in a race with the second.
	regretted bool
	bulky     bool
	agent     *subAgent

	id string
	// released is when the last request that it needed was first sent. Nothing may reach the bank earlier.
	released time.Time
	// told is the first final state that anyone was told.
	told remitv1.State
	// cancelled says that an answer called it CANCELLED.
	cancelled bool
}

func (r *run) plan(n int) {
	for i := range n {
		o := &order{
			key: strconv.Itoa(i), invoice: strconv.Itoa(i), to: "acme", cents: 1 + r.dice.Int64N(1000),
			from:  []string{"payer", "payer", "payer", "frugal", "chilly", "lead"}[r.dice.IntN(6)],
			level: &levels[r.dice.IntN(len(levels))], twoSteps: r.dice.IntN(10) == 0,
		}
		o.regretted = o.twoSteps && r.dice.IntN(3) == 0
		o.bulky = r.bulky && i%20 == 0
		switch roll := r.dice.IntN(100); {
		case roll < 5 && o.from != "frugal":
			o.cents, o.approvals = o.cents+needsApproval, min(2, r.dice.IntN(8))
		case roll == 5:
			o.to = "blocked"
		case roll > 95 && i > 0:
			// The agent has planned again, and asks for the same thing under a new key.
			twin := r.orders[max(0, i-1-r.dice.IntN(20))]
			o.invoice, o.level = twin.invoice, twin.level
		}
		if o.from == "frugal" {
			r.budget += o.cents / 2
		}
		r.orders = append(r.orders, o)
	}
}

func (r *run) load(p *pace) {
	var agents sync.WaitGroup
	for range *clients {
		agents.Go(func() {
			for i := range p.orders {
				if p.taken.Add(1); r.t.Context().Err() == nil {
					r.place(r.orders[i])
					r.placeJob(r.jobs[i])
				}
			}
		})
	}
	agents.Wait()
}

type answer interface{ GetIntent() *remitv1.Intent }

// ask makes one call about an order, and notes what the answer said.
func (r *run) ask(o *order, token string, do func(context.Context, remitv1.IntentServiceClient) (answer, error), tolerated ...codes.Code) *remitv1.Intent {
	resp, err := call(r.site, token, func(ctx context.Context, conn *grpc.ClientConn) (answer, error) {
		return do(ctx, remitv1.NewIntentServiceClient(conn))
	})
	if err != nil {
		if r.t.Context().Err() == nil && !slices.Contains(tolerated, status.Code(err)) {
			r.violation("error", "order %s: %v", o.key, err)
		}
		return nil
	}
	r.note(o, resp.GetIntent())
	return resp.GetIntent()
}

func (r *run) note(o *order, in *remitv1.Intent) {
	if o.id != "" && o.id != in.GetId() {
		r.violation("lost answer", "order %s was %s and is now %s", o.key, o.id, in.GetId())
	}
	o.id = in.GetId()
	o.cancelled = o.cancelled || in.GetState() == remitv1.State_STATE_CANCELLED
	if final(o.told) && in.GetState() != o.told {
		r.violation("false final state", "%s was %v and is now %v", o.id, o.told, in.GetState())
	}
	if final(in.GetState()) {
		o.told = in.GetState()
	}
}

func final(s remitv1.State) bool { return s >= remitv1.State_STATE_SUCCEEDED }

// wait is short, so that a delayed request does not hold up a client.
const wait = 100 * time.Millisecond

func (r *run) place(o *order) {
	if o.from == "lead" && o.agent == nil {
		o.agent = r.current.Load()
	}
	if o.twoSteps && r.propose(o) != nil && o.regretted {
		defer r.regret(o)()
	}
	o.released = time.Now()
	in := r.ask(o, r.tokenFor(o), func(ctx context.Context, c remitv1.IntentServiceClient) (answer, error) {
		return c.Execute(ctx, tb.Executing(o.proposal(), wait))
	}, o.mayMeet()...)
	if in.GetState() == remitv1.State_STATE_AWAITING_APPROVAL {
		r.review(o, in.GetDigest())
	}
}

func (r *run) propose(o *order) *remitv1.Intent {
	return r.ask(o, r.tokenFor(o), func(ctx context.Context, c remitv1.IntentServiceClient) (answer, error) {
		return c.Propose(ctx, &remitv1.ProposeRequest{Proposal: o.proposal()})
	}, o.mayMeet()...)
}

// regret starts to cancel an order, which is a failed precondition once an attempt has begun. The function
// that it returns waits for the answer, and notes it.
func (r *run) regret(o *order) (finish func()) {
	// The race's other side writes to the order meanwhile.
	own := &order{key: o.key, id: o.id}
	answered := make(chan *remitv1.Intent)
	go func() {
		answered <- r.ask(own, r.tokens[o.from], func(ctx context.Context, c remitv1.IntentServiceClient) (answer, error) {
			return c.Cancel(ctx, &remitv1.CancelRequest{IntentId: own.id})
		}, codes.FailedPrecondition)
	}()
	return func() {
		if in := <-answered; in != nil {
			r.note(o, in)
			r.figures.add("acknowledged: cancellation in a race with Execute", 1)
		}
	}
}

func (r *run) tokenFor(o *order) string {
	if o.agent != nil {
		return o.agent.token
	}
	return r.tokens[o.from]
}

func (o *order) proposal() *remitv1.Proposal {
	p := tb.Payment(o.invoice, o.cents)
	p.Action = "pay." + o.level.Name
	p.IdempotencyKey = o.key
	p.Params.Fields["from"] = structpb.NewStringValue(o.from)
	p.Params.Fields["to"] = structpb.NewStringValue(o.to)
	if o.bulky {
		p.Params.Fields["memo"] = structpb.NewStringValue(strings.Repeat("line item ", 5000))
	}
	return p
}

// mayMeet lists the errors that are the right answer once a sub-agent is stopped.
func (o *order) mayMeet() []codes.Code {
	if o.agent == nil {
		return nil
	}
	return []codes.Code{codes.Unauthenticated, codes.PermissionDenied}
}

// review may come after a revocation has ended the intent, which is a failed precondition.
func (r *run) review(o *order, digest string) {
	for _, approver := range []string{"approver-a", "approver-b"}[:o.approvals] {
		o.released = time.Now()
		r.ask(o, r.tokens[approver], func(ctx context.Context, c remitv1.IntentServiceClient) (answer, error) {
			return c.Approve(ctx, &remitv1.ApproveRequest{IntentId: o.id, Digest: digest})
		}, codes.FailedPrecondition)
	}
	if o.approvals < 2 {
		r.ask(o, r.tokens["approver-b"], func(ctx context.Context, c remitv1.IntentServiceClient) (answer, error) {
			return c.Reject(ctx, &remitv1.RejectRequest{IntentId: o.id, Note: "no"})
		}, codes.FailedPrecondition)
	}
}
