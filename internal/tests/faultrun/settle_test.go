//go:build integration || slow

package faultrun_test

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var open = []remitv1.State{
	remitv1.State_STATE_AWAITING_APPROVAL, remitv1.State_STATE_APPROVED, remitv1.State_STATE_EXECUTING,
	remitv1.State_STATE_PROCESSING, remitv1.State_STATE_UNKNOWN, remitv1.State_STATE_ESCALATED,
}

// settleUp waits until nothing is open. A person ends only what Remit has escalated, and only at the
// levels that do not promise to do without one.
func (r *run) settleUp() {
	time.Sleep(longestDelay) // for the requests that are still inside the bank
	r.thawAll()
	for end := time.Now().Add(2 * tb.Patience); ; time.Sleep(500 * time.Millisecond) {
		r.finishPayments()
		left := r.list(open...)
		if len(left) == 0 {
			return
		}
		if time.Now().After(end) {
			for _, in := range left {
				r.violation("left open", "%s, a %s, is %v: %v", in.GetId(), in.GetAction(), in.GetState(), in.GetReasons())
			}
			return
		}
		books := byReference(r.bank.Payments())
		for _, in := range left {
			r.tidy(in, books[in.GetId()])
		}
	}
}

// thawAll lets the intents end that a lasting freeze has caught between two attempts. It is called only
// once the freezes have been judged.
func (r *run) thawAll() {
	for _, w := range r.withdrawals {
		if w.method == lastingFreeze {
			w.agent.thawed = time.Now()
			r.thaw(w.agent.name)
		}
	}
}

func (r *run) tidy(in *remitv1.Intent, booked []bank.Payment) {
	l := levels[slices.IndexFunc(levels, func(l level) bool { return "pay."+l.Name == in.GetAction() })]
	switch state := in.GetState(); {
	case state == remitv1.State_STATE_ESCALATED && !l.SelfResolving && len(booked) == 0:
		// What the bank has booked, readback must find by itself.
		r.byHand("approver-a", "resolved by a person: "+l.Name, func(ctx context.Context, c remitv1.IntentServiceClient) (answer, error) {
			return c.Resolve(ctx, &remitv1.ResolveRequest{
				IntentId: in.GetId(), Attempts: in.GetAttempts(), Outcome: remitv1.Outcome_OUTCOME_NOT_APPLIED, Note: "not in the bank's books",
			})
		})
	case r.wasStopped(in.GetProposer()) && in.GetAttempts() == 0:
		// Its sub-agent was stopped halfway, and it would wait for its deadline.
		r.byHand("lead", "cancelled for a stopped sub-agent", func(ctx context.Context, c remitv1.IntentServiceClient) (answer, error) {
			return c.Cancel(ctx, &remitv1.CancelRequest{IntentId: in.GetId()})
		})
	}
}

func (r *run) byHand(principal, figure string, do func(context.Context, remitv1.IntentServiceClient) (answer, error)) {
	_, err := call(r.site, r.tokens[principal], func(ctx context.Context, conn *grpc.ClientConn) (answer, error) {
		return do(ctx, remitv1.NewIntentServiceClient(conn))
	})
	if status.Code(err) != codes.FailedPrecondition {
		must(r.t, err)
		r.figures.add(figure, 1)
	}
}

func (r *run) list(states ...remitv1.State) (intents []*remitv1.Intent) {
	request := &remitv1.ListIntentsRequest{Action: "pay.*", States: states, PageSize: 500}
	for {
		page, err := call(r.site, r.tokens["auditor"], func(ctx context.Context, conn *grpc.ClientConn) (*remitv1.ListIntentsResponse, error) {
			return remitv1.NewIntentServiceClient(conn).ListIntents(ctx, request, grpc.MaxCallRecvMsgSize(64<<20))
		})
		must(r.t, err)
		intents = append(intents, page.GetIntents()...)
		if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
			return intents
		}
	}
}

func byReference(payments []bank.Payment) map[string][]bank.Payment {
	books := map[string][]bank.Payment{}
	for _, p := range payments {
		books[p.Reference] = append(books[p.Reference], p)
	}
	return books
}
