package mcp_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/internal/tests/testbed"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// noBusinessKey leaves nothing but this package between a repeat and a second payment.
var noBusinessKey = testbed.Replace("    once_per: params.invoice\n", "")

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

type agent struct {
	*sdk.ClientSession
	t *testing.T
}

func connect(t *testing.T, addr, token string) agent {
	t.Helper()
	transport := &sdk.StreamableClientTransport{Endpoint: "http://" + addr + "/mcp", HTTPClient: &http.Client{Transport: bearer(token)}}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return agent{session, t}
}

type report struct {
	State, Next, Text string
	ID                string `json:"intent_id"`
	BatchID           string `json:"batch_id"`
	Standing, Others  []member
	Joined, IsError   bool
}

type member struct {
	Index    int
	ID       string `json:"intent_id"`
	UndoneBy string `json:"undone_by"`
}

func (a agent) call(tool, arguments string) (r report) {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return report{Text: err.Error(), IsError: true}
	}
	r.Text, r.IsError = result.Content[0].(*sdk.TextContent).Text, result.IsError
	if err := json.Unmarshal([]byte(r.Text), &r); err != nil {
		a.t.Error(err)
	}
	return r
}

func (a agent) pay(cents int, more string) report {
	a.t.Helper()
	return a.call("payment_send", fmt.Sprintf(`{"invoice": "7", "from": "ops", "to": "acme", "cents": %d%s}`, cents, more))
}

func (a agent) tools() map[string]*sdk.Tool {
	a.t.Helper()
	list, err := a.ListTools(a.t.Context(), nil)
	if err != nil {
		a.t.Fatal(err)
	}
	tools := map[string]*sdk.Tool{}
	for _, tool := range list.Tools {
		tools[tool.Name] = tool
	}
	return tools
}

func (r report) is(t *testing.T, state string, isError bool, words ...string) report {
	t.Helper()
	ok := r.State == state && r.IsError == isError
	for _, word := range words {
		ok = ok && strings.Contains(r.Text, word)
	}
	if !ok {
		t.Fatalf("got %s with isError %v; want %q, %v and %q", r.Text, r.IsError, state, isError, words)
	}
	return r
}
