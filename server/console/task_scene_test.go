package console_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// peopleAtWork gives dana and erin tasks, and no grant.
const peopleAtWork = `
principals:
  dana: {kind: human, groups: [assessors]}
  erin: {kind: human, groups: [assessors]}
  desk: {kind: service}
  scout: {kind: agent}
  critic: {kind: agent}

artefacts:
  memo: {max_body: 1000, schema: {required: [text], properties: {text: {type: string}}}}
  assessment:
    schema:
      required: [covered, cents]
      properties:
        covered: {type: boolean, title: "Is it covered?", default: true}
        cents: {type: integer, minimum: 1, title: Amount in cents, description: What the policy pays after the excess.}
        rate: {type: number}
        risk: {enum: [low, medium, high]}
        seen_on: {type: string, format: date}
        remarks: {type: string, maxLength: 2000}
        garage: {$ref: "#/$defs/garage"}
        parts: {type: array, maxItems: 3, items: {type: string, maxLength: 40}}
        extra: {type: object, additionalProperties: true}
      $defs:
        garage: {required: [name], properties: {name: {type: string, maxLength: 80}, email: {type: string, format: email}}}

topologies:
  claims:
    opened_by: desk
    output: close
    tasks:
      file: {by: desk, makes: memo, needs: [{task: assess, kind: revision, rounds: 1, carries: memo}]}
      assess: {by: "group:assessors", makes: assessment, within: 3h, needs: [file]}
      close: {by: desk, makes: memo, needs: [assess], gather: {partial: {retry: 1}}}
  hurried:
    opened_by: desk
    output: assess
    tasks:
      assess: {by: dana, makes: memo, within: 2s}
  payout:
    opened_by: desk
    output: pay
    tasks:
      pay: {by: dana, effect: payment.send}
  research:
    opened_by: desk
    output: lead
    tasks:
      lead: {by: dana, makes: memo, gather: {partial: {disclose: 1}}}
      search: {by: [scout, erin], makes: memo, needs: [{task: lead, kind: allocation, max: 3, waves: 2}]}
  check:
    opened_by: desk
    output: verdict
    limits: {messages: 7, time: 2h}
    tasks:
      lookup: {by: scout, makes: memo}
      verdict: {by: critic, makes: memo, needs: [lookup]}
  hearing:
    opened_by: desk
    output: ruling
    routes:
      second-opinion: {by: desk, wakes: [audit]}
    tasks:
      motion: {by: desk, makes: memo}
      pro: {by: dana, makes: memo, within: 10m, needs: [motion]}
      con: {by: critic, makes: memo, within: 10m, needs: [motion]}
      screen: {uses: check, needs: [motion]}
      audit: {by: scout, makes: memo, needs: [motion]}
      ruling:
        by: erin
        makes: memo
        needs: [screen, audit, {task: pro, kind: contest, rounds: 2}, {task: con, kind: contest, rounds: 2}]
        gather: {partial: fail}
`

// work is a run of one of those topologies.
type work struct {
	*tb.Bed
	t   *testing.T
	run string
}

func newOffice(t *testing.T) *tb.Bed { return newBed(t, tb.File("people.yaml", peopleAtWork)) }

func openWork(t *testing.T, bed *tb.Bed, topology, subject string, without ...*remitv1.Edge) work {
	request := &remitv1.OpenRunRequest{Topology: topology, Subject: subject, IdempotencyKey: subject, Without: without}
	return work{bed, t, must(bed.As("desk").Exchange.OpenRun(t.Context(), request)).GetRun()}
}

const claimText = "A tree fell on the car.\nThe roof is dented, and the windscreen is gone. " + hostileName

// openClaim leaves the task assess ready.
func openClaim(t *testing.T, bed *tb.Bed, subject string) work {
	w := openWork(t, bed, "claims", subject)
	w.write("desk", "file", "", claimText)
	return w
}

const claimBody = "<script>alert(1)</script>"

func (w work) write(by, task, slot, text string) {
	api := w.As(by).Exchange
	gathered := must(api.Gather(w.t.Context(), &remitv1.GatherRequest{Run: w.run, Task: task, Slot: slot}))
	summary := &structpb.Struct{Fields: map[string]*structpb.Value{"text": structpb.NewStringValue(text)}}
	items := []*remitv1.Item{{Summary: summary, Body: []byte(claimBody)}}
	must(api.Send(w.t.Context(), &remitv1.SendRequest{Run: w.run, Task: task, Basis: gathered.GetHandle(), Items: items}))
}

func (w work) path(task string) string { return "/runs/" + w.run + "/tasks/" + task }

func (w work) state() *remitv1.GetRunResponse {
	return must(w.As("desk").Exchange.GetRun(w.t.Context(), &remitv1.GetRunRequest{Run: w.run}))
}

func (w work) hasMessages(want int32) {
	w.t.Helper()
	if got := w.state().GetMessages(); got != want {
		w.t.Errorf("the run has %d messages, want %d", got, want)
	}
}

// assessment is the summary that the next task gets.
func (w work) assessment() string {
	gathered := must(w.As("desk").Exchange.Gather(w.t.Context(), &remitv1.GatherRequest{Run: w.run, Task: "close"}))
	return string(must(json.Marshal(gathered.GetInputs()[0].GetSummary().AsMap())))
}

// assessing is the form of assess, with its required fields filled in.
func (w work) assessing(p *person) filledForm {
	return p.get(w.path("assess")).is(http.StatusOK).formOf("send").with("result.covered", "false").with("result.cents", "1200")
}
