package action_test

import (
	"context"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
)

// decide evaluates the rules of the action's package and of package remit over some params.
func decide(ctx context.Context, t *testing.T, own, global, params string) (action.Verdict, error) {
	t.Helper()
	i := bind(t, load(t, bundle.Files{
		"remit.yaml": []byte(targets + `actions: {a: {target: web, policy: p, resource: '"r"', params: {additionalProperties: true}, call: {method: POST, path: /}}}`),
		"p.rego":     []byte("package p\n" + own),
		"remit.rego": []byte("package remit\n" + global),
	}).Actions["a"], params)
	return i.Decide(ctx, action.Circumstances{Derived: must(i.Derive(t.Context())), Proposer: authority.Principal{ID: "payer/helper"}, Now: noon})
}

func TestWhatAPolicySees(t *testing.T) {
	t.Parallel()
	const want = `{"action":"a","evidence":{},"facts":{},"now":"2030-01-02T12:00:00Z","params":{"n":1.5},` +
		`"proposer":{"groups":[],"id":"payer/helper","kind":"","root":"payer"},"purpose":"","requires":{},"resource":"r","resources":["r"]}`
	if got := must(decide(t.Context(), t, "deny contains input", "", `{"n": 1.50}`)).Deny[0]; got != want {
		t.Errorf("got %s", got)
	}
}

func TestBothPackagesDecide(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		own, global string
		want        action.Verdict
	}{
		{"allow := true", "", action.Verdict{Allow: true}},
		{"allow if false", "", action.Verdict{}},
		{"default allow := false", "allow := true", action.Verdict{}},
		{`allow if input.proposer.root == "payer"`, "", action.Verdict{Allow: true}},
		{`allow if time.weekday(time.parse_rfc3339_ns(input.now)) == "Wednesday"`, "", action.Verdict{Allow: true}},
		{"allow := true", `deny contains "frozen"`, action.Verdict{Deny: []string{"frozen"}}},
		{"allow := true\n" + `deny := {"b", "a\u001b", {"code": 7}}`, `deny contains "b"`, action.Verdict{Deny: []string{"a\ufffd", "b", `{"code":7}`}}},
		{
			"allow := true\n" + `approvals := [{"group": "risk", "count": 1}, {"group": "finance", "count": 3.0}]`,
			`approvals contains {"group": "finance", "count": 2}`,
			action.Verdict{Allow: true, Approvals: []authority.Requirement{{Group: "finance", Count: 3}, {Group: "risk", Count: 1}}},
		},
	} {
		got := must(decide(t.Context(), t, c.own, c.global, "{}"))
		if got.Seen = nil; !cmp.Equal(c.want, got) {
			t.Errorf("%s with %s: got %+v", c.own, c.global, got)
		}
	}
}

func TestAPolicyErrorNeverAllows(t *testing.T) {
	t.Parallel()
	const allow, given = "allow := true\n", "allow := true\napprovals contains input.params.v"
	for _, c := range []struct{ rules, value, want string }{
		{allow + "allow := false if input.params.v", `true`, "p.rego:3: eval_conflict_error"},
		{allow + `deny contains "big" if to_number(input.params.v) > 5`, `"many"`, "to_number"},
		{allow + `deny contains "x" if 1 / input.params.v > 5`, `0`, "divide by zero"},
		{allow + `deny contains "x" if $"{input.params.w}" == "blocked"`, `0`, "undefined inside a template string at p.rego:3"},
		{allow + `deny contains "x" if not f(1)` + "\nf(_) if $\"{input.params.w}\" != \"\"", `0`, "undefined inside a template string"},
		{"allow := input.params.v", `"yes"`, "p.allow: it is neither true nor false"},
		{allow + "deny := input.params.v", `true`, "p.deny is not a set"},
		{allow + "approvals := input.params.v", `{"group":"finance","count":2}`, "p.approvals is not a set"},
		{given, `"finance"`, "each member must be"},
		{given, `{"group":"finance"}`, "each member must be"},
		{given, `{"group":"","count":1}`, "each member must be"},
		{given, `{"group":"finance","count":0}`, "each member must be"},
		{given, `{"group":"finance","count":1.5}`, "each member must be"},
		{given, `{"group":"finance","count":"2"}`, "each member must be"},
		{given, `{"group":"finance","count":2,"unless":"x"}`, `but no "unless"`},
		{given, `{"group":"finance","count":2,"reason":7}`, "reason must be a string"},
		{given, `{"group":"finance","count":2,"fallback":"board"}`, "a fallback is"},
		{given, `{"group":"finance","count":2,"fallback":{"group":"board"}}`, "a fallback is"},
		{given, `{"group":"finance","count":2,"fallback":{"group":"board","after":"1h","count":1}}`, "a fallback is"},
		{given, `{"group":"finance","count":2,"fallback":{"group":"board","after":"soon"}}`, "not a duration"},
		{given, `{"group":"finance","count":2,"fallback":{"group":"board","after":"-1h"}}`, "not between"},
		{allow + "n := numbers.range(1, 3000)\n" + `deny contains "x" if n[_] + n[_] + n[_] < 0`, `0`, "ran past its limit"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			verdict, err := decide(t.Context(), t, c.rules, "", `{"v":`+c.value+`}`)
			if wantError(t, err, c.want); verdict.Allow || verdict.Seen == nil {
				t.Errorf("got %+v", verdict)
			}
		})
	}
}

func TestACancelledDecisionNeverAllows(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if verdict, err := decide(ctx, t, "allow := true", "", "{}"); verdict.Allow || !errors.Is(err, context.Canceled) {
		t.Errorf("got %+v, %v", verdict, err)
	}
}

func TestFacts(t *testing.T) {
	t.Parallel()
	a := example(t, "    amount:", "    facts: {left: {path: '/invoices/{params.invoice}', value: response.body.due - response.body.paid}}\n    amount:",
		`input.params.to == "blocked"`, "input.amount > input.facts.left")
	i := bind(t, a, payment)
	circumstances := action.Circumstances{Derived: action.Derived{Resources: []string{"account/ops"}, Amount: new(int64(60000))}}
	if verdict, err := i.Decide(t.Context(), circumstances); verdict.Allow || err == nil {
		t.Fatalf("before its facts were read: %+v, %v", verdict, err)
	}

	facts := must(i.ReadFacts(t.Context(), &pages{bodies: map[string]string{"/invoices/inv-1": `{"due":70000,"paid":20000.0}`}}, nil, connector.Envelope{}))
	if verdict := must(i.Decide(t.Context(), circumstances)); string(facts) != `{"left":50000}` || verdict.Allow {
		t.Errorf("got %s, %+v", facts, verdict)
	}
	if err := i.SetFacts([]byte(`{"left":60000}`)); err != nil || !must(i.Decide(t.Context(), circumstances)).Allow {
		t.Errorf("with enough left it was not allowed (%v)", err)
	}

	_, err := i.ReadFacts(t.Context(), &pages{bodies: map[string]string{"/invoices/inv-1": `{"due":1}`}}, nil, connector.Envelope{})
	wantError(t, err, "facts.left.value: a value is undefined")
	if _, err = i.ReadFacts(t.Context(), &pages{err: connector.ErrMoved}, nil, connector.Envelope{}); !errors.Is(err, connector.ErrMoved) {
		t.Errorf("got %v", err)
	}
	if facts, err := bind(t, example(t), payment).ReadFacts(t.Context(), nil, nil, connector.Envelope{}); facts != nil || err != nil {
		t.Errorf("with no facts: %s, %v", facts, err)
	}
}

func TestAFactThatRegoCannotReadIsUnavailable(t *testing.T) {
	t.Parallel()
	i := bind(t, example(t, "    amount:", "    facts: {due: {path: /due, value: response.body}}\n    amount:"), payment)
	_, err := i.ReadFacts(t.Context(), &pages{bodies: map[string]string{"/due": `1e680507880`}}, nil, connector.Envelope{})
	wantError(t, err, "Rego cannot read")
}

func TestAGRPCFactIsReadFromAWholeAnswer(t *testing.T) {
	t.Parallel()
	i := bind(t, declare(t, "target: rpc", "call: {json: params}", "facts: {open: {json: params, value: count(response.body.records)}}"), "{}")
	facts := must(i.ReadFacts(t.Context(), &pages{bodies: map[string]string{"": `{"records":[1,2],"next_page_token":""}`}}, nil, connector.Envelope{}))
	if string(facts) != `{"open":2}` {
		t.Errorf("got %s", facts)
	}
	_, err := i.ReadFacts(t.Context(), &pages{bodies: map[string]string{"": `{"records":[1,2],"next_page_token":"t"}`}}, nil, connector.Envelope{})
	wantError(t, err, "another page")
}
