package simulation_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/httpconn"
	"github.com/remit/remit/internal/intent"
)

// At some levels the model's target speaks HTTP, and a real action says what its answers mean. Each of
// these styles is an action of this bundle.
const styles = `
targets: {api: {http: {url: "https://api.example", idempotency_header: Key}}}
actions:
  lookup: &usual
    target: api
    policy: open
    resource: '"r"'
    call: {method: POST, path: /payments}
    status: &status {succeeded: record.state == "200 paid", processing: record.state == "202 working", failed: record.state == "200 declined"}
    readback: &lookup
      path: /lookup
      absent: response.status == 404 and response.body.code == "none"
      records: response.body.records
      match: record.ref == intent_id
  credulous:
    <<: *usual
    readback: {<<: *lookup, absent: response.status == 404}
  final:
    <<: *usual
    replies: {succeeded: response.status == 202 and response.body.state == "200 paid"}
  pages:
    <<: *usual
    readback:
      method: POST
      path: /search
      json: {cursor: 0}
      records: response.body.records
      match: record.ref == intent_id
      more: response.body.next != null
      next: {json: {cursor: response.body.next}}
  deletion:
    <<: *usual
    readback: {path: /thing, gone: response.status == 404 and response.body.code == "none"}
  poll:
    <<: *usual
    poll: response.headers.location
  poll-blind:
    target: api
    policy: open
    resource: '"r"'
    call: {method: POST, path: /payments}
    status: *status
    poll: response.headers.location
`

var styleBundle = sync.OnceValue(func() *bundle.Bundle {
	b, err := bundle.Load(bundle.Files{"remit.yaml": []byte(styles), "open.rego": []byte("package open\nallow := true")})
	if err != nil {
		panic(err)
	}
	return b
})

const intentID = "i"

func (w *world) instance() *action.Instance {
	instance, err := styleBundle().Actions[w.level.style].Rebind(json.RawMessage(`{}`), intentID, origin)
	if err != nil {
		panic(err)
	}
	return instance
}

// meaning is what Remit makes of an answer to its call.
func (w *world) meaning(got answer) intent.Reply {
	if w.level.style == "" || (got != paid && got != working && got != declined) {
		return meanings[got]
	}
	reply := httpReply(http.StatusOK, record(got))
	if got == working || (got == paid && w.level.style == "final") {
		reply = httpReply(http.StatusAccepted, record(got))
	}
	reply.Headers = map[string]string{"location": "/operation"}
	return w.instance().Classify(context.Background(), reply)
}

// followOverHTTP is what Remit makes of the target's books.
func (w *world) followOverHTTP(link string) intent.Finding {
	call := &httpconn.Request{Method: http.MethodPost, Path: "/payments"}
	finding, _ := w.instance().Follow(context.Background(), front{w: w}, connector.Envelope{}, call, link)
	return finding
}

// front serves the target's books, from behind a proxy that sometimes loses its route.
type front struct {
	connector.Connector
	w *world
}

func (f front) Read(_ context.Context, _ connector.Envelope, req connector.Request) (connector.Reply, error) {
	reply := f.answer(req.(*httpconn.Request))
	if reply.Outcome != intent.OutcomeSucceeded {
		return reply, &connector.ReplyError{Reply: reply.Reply}
	}
	return reply, nil
}

func (f front) answer(req *httpconn.Request) connector.Reply {
	w := f.w
	var records []string
	for _, status := range w.target.list() {
		records = append(records, record(status))
	}
	switch {
	case w.fault(2):
		w.seen["a proxy's 404"] = true
		return httpReply(http.StatusNotFound, pick(w, `"<h1>Not Found</h1>"`, `{"message": "no route"}`, ""))
	case req.Path == "/operation":
		w.seen["polled"] = true
		return httpReply(http.StatusOK, record(w.target.books[len(w.target.books)-1].status))
	case req.Path == "/thing" && len(records) == 0:
		return httpReply(http.StatusOK, `{}`)
	case req.Path == "/thing", req.Path == "/lookup" && len(records) == 0:
		return httpReply(http.StatusNotFound, `{"code": "none"}`)
	case req.Body == `{"cursor":0}`:
		return httpReply(http.StatusOK, `{"records": [{"ref": "another"}], "next": 1}`)
	}
	return httpReply(http.StatusOK, `{"records": [`+strings.Join(records, ",")+`], "next": null}`)
}

func record(status answer) string { return fmt.Sprintf(`{"ref": %q, "state": %q}`, intentID, status) }

func httpReply(status int, body string) connector.Reply {
	outcome := map[int]intent.Outcome{
		http.StatusOK: intent.OutcomeSucceeded, http.StatusAccepted: intent.OutcomeProcessing, http.StatusNotFound: intent.OutcomeRefused,
	}[status]
	return connector.Reply{Reply: intent.Reply{Outcome: outcome, Status: status, Body: json.RawMessage(body)}, Answered: true}
}
