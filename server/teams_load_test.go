package server_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

const crowdSize = 12

// crowded gives billing more agents, each with a target and an action of its own: billing.agent0 may billing.pay0.
func crowded(t *testing.T, options tb.Options, rootEdits ...tb.Edit) *tb.Bed {
	t.Helper()
	billing := tb.Folder(t, "billing")
	for i := range crowdSize {
		var renames []string
		for _, name := range []string{"agent", "bank", "pays", "pay", "approves"} {
			renames = append(renames, "billing."+name, fmt.Sprint("billing.", name, i))
		}
		renames = append(renames, "    http:", "    timeout: 5m\n    http:")
		billing[fmt.Sprint("more", i, ".yaml")] = []byte(strings.NewReplacer(renames...).Replace(string(billing["remit.yaml"])))
	}
	options.Files = bundle.Join(map[string]bundle.Files{"": tb.Root(t, rootEdits...), "billing": billing, "payroll": tb.Folder(t, "payroll")})
	return tb.NewTeams(t, options)
}

func limitedTo(limits admission.Limits) tb.Options {
	return tb.Options{Configure: func(c *server.Config) { c.Limits = limits }}
}

// crowdPays has each of billing's agents start one payment. It counts those that were taken, and
// wants the rest refused for this reason.
func crowdPays(t *testing.T, bed *tb.Bed, cents int64, reason string) (taken int) {
	t.Helper()
	for i := range crowdSize {
		p := tb.TeamPayment("billing", fmt.Sprint("crowd-", i), cents)
		p.Action += fmt.Sprint(i)
		_, err := bed.As(fmt.Sprint("billing.agent", i)).Intents.Execute(t.Context(), tb.Executing(p, 0))
		if err != nil {
			tb.Refused(t, err, codes.ResourceExhausted, reason)
			continue
		}
		taken++
	}
	return taken
}

func TestATeamsHangingTargetsLeaveAnotherTeamItsPlaces(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		limits string
		taken  int
	}{"by default": {"", crowdSize / 2}, "with in_flight": {"limits: {in_flight: 2}, ", 2}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed := crowded(t, limitedTo(admission.Limits{MaxInFlight: crowdSize}), tb.Replace("billing: {secrets", "billing: {"+c.limits+"secrets"))
			release, open := latch(t)
			bed.Bank.SetChaos(func(bank.Request) bank.Fault { return bank.Hold(release) })
			taken := crowdPays(t, bed, 100, "OVERLOADED")
			payroll := bed.As("payroll.agent")
			salary := payroll.Start(tb.TeamPayment("payroll", "salary", 100))
			open()
			payroll.Await(salary.GetId(), succeeded)
			tb.Eventually(t, "billing's payments", func() bool { return len(bed.Bank.Payments()) == taken+1 })
			if stored := bed.Verify().Intents; taken != c.taken || stored != int64(taken+1) {
				t.Errorf("billing had %d places, and %d intents were stored", taken, stored)
			}
		})
	}
}

func TestATeamsPrincipalsShareItsRate(t *testing.T) {
	t.Parallel()
	// Each agent's bucket holds one request, and so does the team's. Neither fills again.
	bed := crowded(t, limitedTo(admission.Limits{Rate: 1e-6}))
	if taken := crowdPays(t, bed, 100, "RATE_LIMITED"); taken != 1 {
		t.Errorf("%d of billing's requests were taken", taken)
	}
	tb.Is(t, bed.As("payroll.agent").Execute(tb.TeamPayment("payroll", "salary", 100)), succeeded)
}

func TestATeamsPrincipalsShareItsPlacesToAwaitApproval(t *testing.T) {
	t.Parallel()
	bed := crowded(t, limitedTo(admission.Limits{MaxAwaiting: 1}))
	if taken := crowdPays(t, bed, 60_000, "TOO_MANY_AWAITING"); taken != 10 {
		t.Errorf("%d of billing's intents await approval", taken)
	}
	payroll := bed.As("payroll.agent")
	salary := bed.As("payroll-approver").Approve(payroll.Execute(tb.TeamPayment("payroll", "salary", 60_000)))
	payroll.Await(salary.GetId(), succeeded)
	bed.Paid(1, 1)
}

func TestATeamsPrincipalsShareItsStreams(t *testing.T) {
	t.Parallel()
	bed := crowded(t, tb.Options{})
	const each, share = 25, 256
	var refused atomic.Int64
	for i := range crowdSize {
		agent := bed.As(fmt.Sprint("billing.agent", i))
		for range each {
			stream := must(agent.Intents.WatchIntents(t.Context(), &remitv1.WatchIntentsRequest{}))
			go func() {
				if _, err := stream.Recv(); status.Code(err) == codes.ResourceExhausted {
					refused.Add(1)
				}
			}()
		}
	}
	tb.Eventually(t, "billing to have its share", func() bool { return refused.Load() == crowdSize*each-share })
	tb.Is(t, bed.As("payroll.agent").Execute(tb.TeamPayment("payroll", "salary", 100)), succeeded)
}

func TestATeamsHangingTargetsLeaveAnotherTeamsBatchItsTurns(t *testing.T) {
	t.Parallel()
	bed := crowded(t, tb.Options{})
	release, open := latch(t)
	var hanging atomic.Int64
	dead := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		hanging.Add(1)
		<-release
		w.WriteHeader(http.StatusBadRequest)
	}))
	defer dead.Close()
	defer open()
	bed.Env.Store("BILLING_URL", dead.URL)
	// One target may have 256 members at work, and so may one team. These would have 320.
	const share = 256
	for i := range 5 {
		request := &remitv1.ExecuteBatchRequest{IdempotencyKey: "run"}
		for j := range 64 {
			p := tb.TeamPayment("billing", fmt.Sprint(i, "-", j), 1)
			p.Action += fmt.Sprint(i)
			request.Proposals = append(request.Proposals, p)
		}
		bed.As(fmt.Sprint("billing.agent", i)).StartBatch(request)
	}
	tb.Eventually(t, "billing to have its share", func() bool { return hanging.Load() >= share })
	payroll := bed.As("payroll.agent")
	salaries := payroll.StartBatch(&remitv1.ExecuteBatchRequest{IdempotencyKey: "run", Proposals: []*remitv1.Proposal{tb.TeamPayment("payroll", "salary", 100)}})
	payroll.AwaitBatch(salaries.GetId(), remitv1.BatchState_BATCH_STATE_DONE)
	bed.Paid(1, 1)
	if n := hanging.Load(); n > share {
		t.Errorf("billing has %d members at work", n)
	}
}
