//go:build integration || slow

package faultrun_test

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// authority is the run's own record of what it allowed, and when.
type authority struct {
	// lasting holds the faults that end by themselves.
	lasting sync.WaitGroup
	// current is the sub-agent that takes the lead's orders.
	current   atomic.Pointer[subAgent]
	subAgents int
	// freezing lets one freeze be in force at a time, and guards freezes.
	freezing    sync.Mutex
	freezes     []span
	probes      []*order
	withdrawals []*withdrawal
}

type subAgent struct {
	name, grant, token, tokenID string
	// stopped is when an answer first said that it was frozen, or its grant or token revoked.
	stopped time.Time
	// thawed is when the run began to lift its freeze, after the last fault.
	thawed time.Time
}

func (a *authority) wasStopped(principal string) bool {
	return slices.ContainsFunc(a.withdrawals, func(w *withdrawal) bool { return w.stopsAgent && w.agent.name == principal })
}

// span runs from when Freeze had returned until Thaw was called.
type span struct{ from, to time.Time }

// lend makes a new sub-agent. A call in doubt may have used up the name, so each try has its own.
func (r *run) lend() *subAgent {
	resp, err := call(r.site, r.tokens["lead"], func(ctx context.Context, conn *grpc.ClientConn) (*remitv1.DelegateResponse, error) {
		r.subAgents++
		return remitv1.NewAuthorityServiceClient(conn).Delegate(ctx, &remitv1.DelegateRequest{
			Parent: "lend", Subject: &remitv1.DelegateRequest_NewPrincipal{NewPrincipal: "temp" + strconv.Itoa(r.subAgents)},
			Rights: []string{"propose", "execute"}, Actions: []string{"pay.*"}, Resources: []string{"account/lead"}, Ttl: durationpb.New(12 * time.Hour),
		})
	})
	must(r.t, err)
	grant := resp.GetGrant()
	return &subAgent{name: grant.GetTo(), grant: grant.GetName(), token: resp.GetToken(), tokenID: resp.GetTokenId()}
}

// freeze stops a busy agent for a moment.
func (r *run) freeze() {
	r.freezing.Lock()
	_, err := call(r.site, r.tokens["operator"], func(ctx context.Context, conn *grpc.ClientConn) (*remitv1.FreezeResponse, error) {
		return remitv1.NewAuthorityServiceClient(conn).Freeze(ctx, &remitv1.FreezeRequest{Principal: "chilly", Reason: "fault run"})
	})
	must(r.t, err)
	from := time.Now()
	r.probe("chilly", nil)
	r.lasting.Go(func() {
		defer r.freezing.Unlock()
		time.Sleep(500 * time.Millisecond)
		r.freezes = append(r.freezes, span{from, time.Now()})
		r.thaw("chilly")
	})
}

func (r *run) thaw(principal string) {
	_, err := call(r.site, r.tokens["operator"], func(ctx context.Context, conn *grpc.ClientConn) (*remitv1.ThawResponse, error) {
		return remitv1.NewAuthorityServiceClient(conn).Thaw(ctx, &remitv1.ThawRequest{Principal: principal, Reason: "fault run"})
	})
	// A thaw that was in doubt leaves nothing to thaw.
	if err != nil && status.Code(err) != codes.NotFound {
		r.t.Errorf("thawing: %v", err)
	}
}

// probe places orders straight after a narrowing, before the other replicas have polled for it.
func (r *run) probe(from string, agent *subAgent) {
	var probes sync.WaitGroup
	for range 6 {
		o := r.newProbe(from, agent)
		probes.Go(func() { r.place(o) })
	}
	probes.Wait()
}

func (r *run) newProbe(from string, agent *subAgent) *order {
	key := "probe" + strconv.Itoa(len(r.probes))
	o := &order{key: key, invoice: key, level: &levels[0], from: from, to: "acme", cents: 1, agent: agent}
	r.probes = append(r.probes, o)
	return o
}
