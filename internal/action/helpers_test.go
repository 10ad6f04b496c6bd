package action_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/sqlconn"
	"github.com/remit/remit/internal/intent"
)

const (
	id      = "int_1"
	payment = `{"invoice":"inv-1","from":"ops","to":"acme","cents":60000}`
	targets = `
targets:
  web: {http: {url: "http://127.0.0.1:1", idempotency_header: Key, attempt_header: Attempt}}
  db: {postgres: {url: "${DB}"}}
  rpc: {grpc: {address: "127.0.0.1:1"}}
`
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

// example is payment.send of examples/payments, after replacing each old text with the one that follows it.
func example(t testing.TB, oldNew ...string) *action.Action {
	t.Helper()
	files := must(bundle.Read("../../examples/payments"))
	for i := 0; i < len(oldNew); i += 2 {
		before := files.Digest()
		for name, text := range files {
			files[name] = []byte(strings.Replace(string(text), oldNew[i], oldNew[i+1], 1))
		}
		if files.Digest() == before {
			t.Fatalf("the example does not hold %q", oldNew[i])
		}
	}
	return load(t, files).Actions["payment.send"]
}

// declare makes an action that takes any params. Its keys are given one a line.
func declare(t testing.TB, keys ...string) *action.Action {
	t.Helper()
	for _, usual := range []string{"target: web", "policy: p", `resource: '"r"'`, "params: {additionalProperties: true}", "call: {method: POST, path: /x}"} {
		if key, _, _ := strings.Cut(usual, " "); !strings.Contains("\n"+strings.Join(keys, "\n"), "\n"+key) {
			keys = append(keys, usual)
		}
	}
	return load(t, bundle.Files{
		"remit.yaml": []byte(targets + "actions:\n  a:\n    " + strings.Join(keys, "\n    ")),
		"p.rego":     []byte("package p\nallow := true"),
	}).Actions["a"]
}

func load(t testing.TB, files bundle.Files) *bundle.Bundle {
	t.Helper()
	b, err := bundle.Load(files)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func bind(t testing.TB, a *action.Action, params string) *action.Instance {
	t.Helper()
	instance, err := a.Bind(json.RawMessage(params), id, noon)
	if err != nil {
		t.Fatal(err)
	}
	return instance
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func answer(status int, outcome intent.Outcome, body string) connector.Reply {
	return connector.Reply{Answered: true, Reply: intent.Reply{Outcome: outcome, Status: status, Body: json.RawMessage(body), ServerError: status >= 500}}
}

// pages is a target that answers reads from a table, by path, page token or SQL, and notes what it is asked.
type pages struct {
	connector.Connector
	bodies map[string]string
	links  map[string]map[string]string
	err    error
	asked  []connector.Request
}

func (p *pages) Read(_ context.Context, _ connector.Envelope, req connector.Request) (connector.Reply, error) {
	p.asked = append(p.asked, req)
	var key string
	switch req := req.(type) {
	case connector.Paged:
		key = req.Cursor()
	case *sqlconn.Request:
		key = req.SQL
	}
	body, ok := p.bodies[key]
	if !ok {
		return connector.Reply{}, errors.Join(errors.New("the target answered 500"), p.err)
	}
	reply := answer(200, intent.OutcomeSucceeded, body)
	reply.Links = p.links[key]
	return reply, nil
}

func (p *pages) Fence(_ context.Context, _ connector.Envelope, req connector.Request) error {
	p.asked = append(p.asked, req)
	return p.err
}
