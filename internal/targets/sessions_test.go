package targets_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const browserYAML = `principals: {ann: {kind: agent}, bob: {kind: agent}}
targets:
  browser: {timeout: 60s, mcp: {url: "${BROWSER_URL}", session: principal}}
grants:
  ann: {to: ann, rights: [propose, execute], actions: ["*"], resources: ["*"]}
  bob: {to: bob, rights: [propose, execute], actions: ["*"], resources: ["*"]}
actions:
  go:
    target: browser
    policy: open
    resource: '"r"'
    params: {required: [page], properties: {page: {type: string}}}
    call: {tool: go, arguments: params}
  look: {target: browser, policy: open, resource: '"r"', read_only: true, call: {tool: look}}
`

// browser is an MCP server that keeps a page for each session.
type browser struct {
	handler atomic.Pointer[mcp.StreamableHTTPHandler]
	calls   atomic.Int32
	// saysBadRequest makes it answer an unknown session as the TypeScript SDK's examples do.
	saysBadRequest bool
}

func (b *browser) restart() {
	type page struct {
		Page string `json:"page,omitempty"`
	}
	var pages sync.Map
	server := mcp.NewServer(&mcp.Implementation{Name: "browser"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "go"}, func(_ context.Context, r *mcp.CallToolRequest, to page) (*mcp.CallToolResult, page, error) {
		b.calls.Add(1)
		pages.Store(r.Session.ID(), to)
		return nil, to, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "look"}, func(_ context.Context, r *mcp.CallToolRequest, _ page) (*mcp.CallToolResult, page, error) {
		b.calls.Add(1)
		at, _ := pages.LoadOrStore(r.Session.ID(), page{"blank"})
		return nil, at.(page), nil
	})
	b.handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
}

func (b *browser) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if b.saysBadRequest {
		w = badRequestForNotFound{w}
	}
	b.handler.Load().ServeHTTP(w, r)
}

type badRequestForNotFound struct{ http.ResponseWriter }

func (w badRequestForNotFound) WriteHeader(status int) {
	if status == http.StatusNotFound {
		status = http.StatusBadRequest
	}
	w.ResponseWriter.WriteHeader(status)
}

func (b *browser) govern(t testing.TB) *testbed.Bed {
	b.restart()
	target := httptest.NewServer(b)
	t.Cleanup(target.Close)
	bed := testbed.New(t, testbed.Options{Files: bundle.Files{"remit.yaml": []byte(browserYAML), "open.rego": []byte("package open\n\nallow := true\n")}})
	bed.Env.Store("BROWSER_URL", target.URL)
	return bed
}

func goTo(t testing.TB, agent *testbed.Caller, page string) {
	t.Helper()
	testbed.Is(t, agent.Execute(testbed.Asking("go", rand.Text(), `{"page": "`+page+`"}`)), remitv1.State_STATE_SUCCEEDED)
}

func sees(t testing.TB, agent *testbed.Caller, page string) {
	t.Helper()
	if in := agent.Execute(testbed.Asking("look", rand.Text(), `{}`)); !strings.Contains(in.GetResult().String(), page) {
		t.Fatalf("want %s: %v", page, in)
	}
}

func TestAPrincipalKeepsItsSessionAndIsToldOfItsLoss(t *testing.T) {
	t.Parallel()
	for _, saysBadRequest := range []bool{false, true} {
		b := &browser{saysBadRequest: saysBadRequest}
		bed := b.govern(t)
		isTold := func(agent *testbed.Caller) {
			t.Helper()
			before := b.calls.Load()
			in := testbed.Is(t, agent.Execute(testbed.Asking("go", rand.Text(), `{"page": "x"}`)), remitv1.State_STATE_FAILED)
			if !strings.Contains(fmt.Sprint(in.GetReasons()), "is gone") || b.calls.Load() != before {
				t.Fatalf("%d calls, and %v", b.calls.Load()-before, in.GetReasons())
			}
			sees(t, agent, "blank")
		}
		ann := bed.As("ann")
		goTo(t, ann, "checkout")
		sees(t, bed.As("bob"), "blank")
		sees(t, ann, "checkout")

		b.restart()
		isTold(ann)

		goTo(t, ann, "basket")
		bed.Kill()
		ann = bed.Start().As("ann")
		isTold(ann)
	}
}

func BenchmarkAReadInALastingSession(b *testing.B) {
	ann := new(browser).govern(b).As("ann")
	goTo(b, ann, "checkout")
	for b.Loop() {
		sees(b, ann, "checkout")
	}
}
