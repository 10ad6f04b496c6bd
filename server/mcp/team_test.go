package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/server/mcp"
)

const team = `
principals: {clerk: {kind: agent}, checker: {kind: agent}}
artefacts:
  total: {max_body: 200000, schema: {required: [cents], properties: {cents: {type: integer}}}}
  memo: {schema: {required: [text], properties: {text: {type: string}}}}
topologies:
`

// invoices ends in a task whose owner may pay, and may send the amount back once.
const invoices = `
  invoices:
    opened_by: clerk
    output: settle
    tasks:
      amount: {by: clerk, makes: total, needs: [{task: settle, kind: revision, carries: memo, rounds: 1}]}
      screen: {by: checker, makes: memo, needs: [amount]}
      settle: {by: payer, makes: memo, needs: [amount, screen], gather: {partial: {retry: 2}}}
    routes:
      hunch: {by: clerk, wakes: [screen]}
    effects:
      "payment.*": {propose: [payer], execute: [payer]}
`

// paying has the payment as a task.
const paying = `
  invoices:
    opened_by: clerk
    output: file
    tasks:
      amount: {by: clerk, makes: total}
      screen: {by: checker, makes: memo, needs: [amount]}
      pay: {by: payer, effect: payment.send, needs: [amount, screen], gather: {partial: fail}}
      file: {by: clerk, makes: memo, needs: [pay], gather: {partial: {retry: 1}}}
    routes:
      hunch: {by: clerk, wakes: [screen]}
    effects:
      "payment.*": {propose: [payer], execute: [payer]}
`

const research = `
  research:
    opened_by: clerk
    output: lead
    tasks:
      lead: {by: clerk, makes: memo, gather: {partial: {disclose: 1}}}
      search: {by: checker, makes: total, needs: [{task: lead, kind: allocation, carries: memo, max: 2, waves: 2}]}
`

// demandsEvidence takes the place of the business key, so that only this package stops a second payment.
var demandsEvidence = testbed.Replace("    once_per: params.invoice\n", `    evidence:
      topology: invoices
      subject: params.invoice
      max_age: 1h
      slots:
        amount: {agrees: artefact.cents == params.cents}
        screen: {required: if_woken}
`)

func withTeam(topologies string) testbed.Edit { return testbed.File("team.yaml", team+topologies) }

// scene is a server, and the team's agents connected to it.
type scene struct {
	*testbed.Bed
	clerk, checker, payer agent
}

func newScene(t *testing.T, edits ...testbed.Edit) scene {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{}, edits...)
	as := func(principal string) agent { return connect(t, bed.HTTPAddr(), bed.Token(principal)) }
	return scene{Bed: bed, clerk: as("clerk"), checker: as("checker"), payer: as("payer")}
}

// work is what a model reads in a report about a run.
type work struct {
	Run, Ticket, Body string
	NextOffset        int `json:"next_offset"`
	Inputs, Sent      []struct{ Handle string }
	Evidence          map[string]json.RawMessage
	Effect            struct {
		Tool      string
		Arguments json.RawMessage
	}
}

func (r report) work(t *testing.T) (w work) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.Text), &w); err != nil {
		t.Fatal(err)
	}
	return w
}

func (a agent) open(subject string) string {
	a.t.Helper()
	return a.call("remit_open_run", fmt.Sprintf(`{"subject": %q}`, subject)).is(a.t, "OPEN", false).work(a.t).Run
}

// claim wants a task, in whose report are some words.
func (a agent) claim(words ...string) work {
	a.t.Helper()
	return a.call("remit_claim", `{"seconds": 30}`).is(a.t, "READY", false, words...).work(a.t)
}

func (a agent) gather(run, task string) report {
	a.t.Helper()
	return a.call("remit_gather", fmt.Sprintf(`{"run": %q, "task": %q, "seconds": 0}`, run, task))
}

func (a agent) send(w work, more string) report {
	a.t.Helper()
	return a.call("remit_send", fmt.Sprintf(`{"ticket": %q, %s}`, w.Ticket, more))
}

// do claims a task and sends its result.
func (a agent) do(summary string) {
	a.t.Helper()
	a.send(a.claim(), `"summary": `+summary).is(a.t, "ADMITTED", false)
}

// forgetful loses the first reply to one method, after the server has acted.
type forgetful struct {
	grpc.ClientConnInterface
	method string
	lost   atomic.Bool
}

func (f *forgetful) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	err := f.ClientConnInterface.Invoke(ctx, method, request, reply, options...)
	if err == nil && method == f.method && !f.lost.Swap(true) {
		return status.Error(codes.Unavailable, "the connection broke")
	}
	return err
}

func (s scene) losing(t *testing.T, principal, method string) agent {
	server := httptest.NewServer(mcp.HandlerAhead(&forgetful{ClientConnInterface: s.As(principal), method: method}, 0))
	t.Cleanup(server.Close)
	return connect(t, server.Listener.Addr().String(), "")
}
