package faults_test

import (
	"fmt"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/pgproxy"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var bothWays = map[string]pgproxy.Fate{"not applied": {Lose: true}, "applied": {LoseAck: true}}

// life is one way through the state table, with the commits that it takes when none fails. One
// of them writes nothing: that of the request that is repeated at the end. At a target that is being paced,
// that request only reads.
type life struct {
	name     string
	recovery string
	cents    int64
	faults   []bank.Fault
	commits  int
	end      remitv1.State
}

var lives = []life{
	{name: "plain", cents: 100, commits: 3, end: succeeded},
	{name: "approved", cents: 60000, commits: 6, end: succeeded},
	{name: "refused", cents: 100, faults: []bank.Fault{bank.Status(422)}, commits: 3, end: failed},
	{name: "rate limited", cents: 100, faults: []bank.Fault{bank.Status(429)}, commits: 4, end: succeeded},
	{name: "reply lost", cents: 100, faults: []bank.Fault{bank.LoseReply}, commits: 4, end: succeeded},
	{name: "request lost", recovery: tb.Fence, cents: 100, faults: []bank.Fault{bank.LoseRequest}, commits: 6, end: succeeded},
}

// Whichever commit fails, in whichever way, the life ends as it would have, with no more requests.
func TestEveryCommitFailsBothWays(t *testing.T) {
	t.Parallel()
	// The cases mostly wait for a lease to end, so they all run at once.
	var cases sync.WaitGroup
	for _, l := range lives {
		cases.Go(func() {
			t.Run(l.name, func(t *testing.T) {
				if n := l.live(t, 0, pgproxy.Fate{}); n != l.commits {
					t.Errorf("it takes %d commits, and %d are tested", n, l.commits)
				}
			})
		})
		for way, fate := range bothWays {
			for n := 1; n <= l.commits; n++ {
				cases.Go(func() {
					t.Run(fmt.Sprintf("%s, commit %d %s", l.name, n, way), func(t *testing.T) {
						if l.live(t, n, fate) < n {
							t.Error("the commit never came")
						}
					})
				})
			}
		}
	}
	cases.Wait()
}

func (l life) live(t *testing.T, n int, fate pgproxy.Fate) (commits int) {
	r := newRig(t, tb.Options{}, tb.Recovery(l.recovery), tb.Timeout("60s"))
	approvers := []*tb.Caller{r.As("approver-a"), r.As("approver-b")}
	r.Bank.Fail(l.faults...)
	count := r.failCommit(intentWrite, n, fate)

	in := r.execute(tb.Payment("a", l.cents))
	if in.GetState() == awaiting {
		for _, approver := range approvers {
			persist(t, func() (*remitv1.ApproveResponse, error) {
				return approver.Intents.Approve(t.Context(), &remitv1.ApproveRequest{IntentId: in.GetId(), Digest: in.GetDigest()})
			})
		}
	}
	tb.Is(t, r.execute(tb.Payment("a", l.cents)), l.end)

	payments, requests := 1, 1
	if l.end == failed {
		payments = 0
	} else if len(l.faults) > 0 && l.faults[0] != bank.LoseReply {
		requests = 2
	}
	r.Paid(payments, requests)
	budgets, err := r.payer.Authority.GetBudgets(t.Context(), &remitv1.GetBudgetsRequest{})
	if err != nil || budgets.GetBudgets()[0].GetLeft() != 5000000-int64(payments)*l.cents {
		t.Errorf("after %d payments of %d, the budgets are %v, %v", payments, l.cents, budgets, err)
	}
	r.end()
	return count()
}

// A change of authority that is reported as failed can be repeated, and holds once it has returned.
func TestAuthorityCommitsFailBothWays(t *testing.T) {
	t.Parallel()
	narrowings := map[string]func(*testing.T, *tb.Caller) error{
		"GRANT_REVOKED": func(t *testing.T, c *tb.Caller) error {
			_, err := c.Authority.RevokeGrant(t.Context(), &remitv1.RevokeGrantRequest{Grant: "pay-invoices", Reason: "test"})
			return err
		},
		"FROZEN": func(t *testing.T, c *tb.Caller) error {
			_, err := c.Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Target: "bank", Reason: "test"})
			return err
		},
	}
	for reason, narrow := range narrowings {
		for way, fate := range bothWays {
			t.Run(reason+" "+way, func(t *testing.T) {
				r := newRig(t, tb.Options{})
				operator, elsewhere := r.As("operator"), r.other().As("payer")
				r.failCommit(authorityWrite, 1, fate)
				tb.Refused(t, narrow(t, operator), codes.Unavailable, "DATABASE_UNAVAILABLE")
				if err := narrow(t, operator); err != nil {
					t.Fatal(err)
				}
				tb.Is(t, elsewhere.Execute(tb.Payment("a", 100)), denied, reason)
				r.Paid(0, 0)
				r.end()
			})
		}
	}
}
