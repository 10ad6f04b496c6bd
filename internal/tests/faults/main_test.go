// Package faults_test fails one thing at a time under real replicas, Postgres and the bank.
package faults_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/tests/pgproxy"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	awaiting  = remitv1.State_STATE_AWAITING_APPROVAL
	executing = remitv1.State_STATE_EXECUTING
	unknown   = remitv1.State_STATE_UNKNOWN
	escalated = remitv1.State_STATE_ESCALATED
	succeeded = remitv1.State_STATE_SUCCEEDED
	failed    = remitv1.State_STATE_FAILED
	denied    = remitv1.State_STATE_DENIED
)

// rig is a bed whose first replica reaches Postgres through a proxy.
type rig struct {
	*tb.Bed
	t      *testing.T
	proxy  *pgproxy.Proxy
	direct string
	payer  *tb.Caller
}

func newRig(t *testing.T, options tb.Options, edits ...tb.Edit) *rig {
	t.Helper()
	r := &rig{t: t, direct: tb.Database(t)}
	r.proxy = pgproxy.Start(t, r.direct)
	options.DatabaseURL = r.proxy.URL()
	r.Bed = tb.New(t, options, edits...)
	r.payer = r.As("payer")
	return r
}

// other starts a replica that the proxy's faults do not reach.
func (r *rig) other() *tb.Replica {
	return r.Start(func(c *server.Config) { c.DatabaseURL = r.direct })
}

// end is the last step of every test.
func (r *rig) end() {
	r.t.Helper()
	r.Verify()
}

const (
	intentWrite    = "WITH verdict"
	authorityWrite = "UPDATE installation SET version"
)

// failCommit gives a fate to the nth commit from now that has one of these writes. It returns a
// count of such commits.
func (r *rig) failCommit(writes string, n int, fate pgproxy.Fate) (count func() int) {
	var mu sync.Mutex
	seen := 0
	r.proxy.OnCommit(func(statements []string) pgproxy.Fate {
		mu.Lock()
		defer mu.Unlock()
		sql := strings.Join(statements, "\n")
		if slices.ContainsFunc(strings.Split(writes, "|"), func(w string) bool { return strings.Contains(sql, w) }) {
			if seen++; seen == n {
				return fate
			}
		}
		return pgproxy.Fate{}
	})
	return func() int {
		mu.Lock()
		defer mu.Unlock()
		return seen
	}
}

// persist repeats a call for as long as it is UNAVAILABLE, as the error tells callers to.
func persist[Response any](t *testing.T, call func() (Response, error)) (resp Response) {
	t.Helper()
	var err error
	tb.Eventually(t, "an answer", func() bool {
		resp, err = call()
		return status.Code(err) != codes.Unavailable
	})
	if err != nil {
		t.Fatal(err)
	}
	return resp
}

func (r *rig) execute(p *remitv1.Proposal) *remitv1.Intent {
	r.t.Helper()
	return persist(r.t, func() (*remitv1.ExecuteResponse, error) {
		return r.payer.Intents.Execute(r.t.Context(), tb.Executing(p, tb.Patience))
	}).GetIntent()
}

func story(c *tb.Caller, id string) (steps []string) {
	for _, r := range c.Receipts(id) {
		steps = append(steps, r.GetKind()+" "+r.GetOutcome())
	}
	return steps
}

// latch is a channel that is closed by open, or else when the test ends.
func latch(t *testing.T) (release chan struct{}, open func()) {
	release = make(chan struct{})
	open = sync.OnceFunc(func() { close(release) })
	t.Cleanup(open)
	return release, open
}
