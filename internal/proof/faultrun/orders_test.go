package faultrun_test

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	tb "github.com/remit/remit/internal/testbed"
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
	agent    *subAgent

	id string
	// released is when the last request that it needed was first sent. Nothing may reach the bank earlier.
	released time.Time
	// told is the first final state that anyone was told.
	told remitv1.State
}

func (r *run) plan(n int) {
	for i := range n {
		o := &order{
			key: strconv.Itoa(i), invoice: strconv.Itoa(i), to: "acme", cents: 1 + r.dice.Int64N(1000),
			from:  []string{"payer", "payer", "payer", "frugal", "chilly", "lead"}[r.dice.IntN(6)],
			level: &levels[r.dice.IntN(len(levels))], twoSteps: r.dice.IntN(10) == 0,
		}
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
	if o.id = in.GetId(); final(o.told) && in.GetState() != o.told {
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
	token := r.tokens[o.from]
	if o.from == "lead" {
		if o.agent == nil {
			o.agent = r.current.Load()
		}
		token = o.agent.token
	}
	p := tb.Payment(o.invoice, o.cents)
	p.Action, p.IdempotencyKey = "pay."+o.level.Name, o.key
	p.Params.Fields["from"], p.Params.Fields["to"] = structpb.NewStringValue(o.from), structpb.NewStringValue(o.to)
	if o.twoSteps {
		r.ask(o, token, func(ctx context.Context, c remitv1.IntentServiceClient) (answer, error) {
			return c.Propose(ctx, &remitv1.ProposeRequest{Proposal: p})
		}, o.mayMeet()...)
	}
	o.released = time.Now()
	in := r.ask(o, token, func(ctx context.Context, c remitv1.IntentServiceClient) (answer, error) {
		return c.Execute(ctx, tb.Executing(p, wait))
	}, o.mayMeet()...)
	if in.GetState() == remitv1.State_STATE_AWAITING_APPROVAL {
		r.review(o, in.GetDigest())
	}
}

// mayMeet lists the errors that are the right answer once a sub-agent's grant is revoked.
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
