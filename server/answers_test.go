package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/remit/remit/internal/bundle"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"

	"google.golang.org/grpc/codes"
)

// scripted is a target that answers one request at a time, and keeps a log of them as "METHOD URL BODY".
type scripted struct {
	URL string

	mu  sync.Mutex
	log []string
}

// script starts a target. answer is told how many requests with that method and path have come, this one included.
func script(t *testing.T, answer func(w http.ResponseWriter, r *http.Request, body string, nth int)) *scripted {
	s := &scripted{}
	counts := map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := string(must(io.ReadAll(r.Body)))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.log = append(s.log, r.Method+" "+r.URL.String()+" "+body)
		counts[r.Method+r.URL.Path]++
		answer(w, r, body, counts[r.Method+r.URL.Path])
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *scripted) count(prefix string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.log), func(line string) bool { return !strings.HasPrefix(line, prefix) }))
}

func (s *scripted) want(t *testing.T, prefix string, times int) {
	t.Helper()
	if got := s.count(prefix); got != times {
		t.Errorf("the target got %q %d times, not %d", prefix, got, times)
	}
}

// governing serves one action, "act", on the target "api".
func governing(t *testing.T, targets, action string) (*tb.Bed, *tb.Caller) {
	bed := tb.New(t, tb.Options{Files: bundle.Files{
		"open.rego": []byte("package open\nallow := true\n"),
		"remit.yaml": []byte(`
principals: {agent: {kind: agent}}
grants: {all: {to: agent, rights: [propose, execute], actions: ["*"], resources: ["*"]}}
targets: {` + targets + `}
actions:
  act:
    target: api
    policy: open
    resource: '"r"'
    params: {additionalProperties: true}` + action),
	}})
	return bed, bed.As("agent")
}

func apiAt(url string) string { return `api: {timeout: 2s, http: {url: "` + url + `"}}` }

func act(agent *tb.Caller, key string) *remitv1.Intent {
	return agent.Execute(tb.Asking("act", key, `{}`))
}

func answerWith(w http.ResponseWriter, status int, body string) {
	w.WriteHeader(status)
	fmt.Fprint(w, body)
}

func TestHeadersAndBytesArriveAsTheyWereApproved(t *testing.T) {
	t.Parallel()
	api := script(t, func(w http.ResponseWriter, r *http.Request, _ string, _ int) {
		if r.Header.Get("If-Match") != `"v1"` || r.Header.Get("Accept") != "image/png" || r.Header.Get("Content-Type") != "image/png" {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	_, agent := governing(t, apiAt(api.URL), `
    call:
      method: PUT
      path: /logo
      query: {tag: params.tags}
      headers: {If-Match: params.etag, Accept: '"image/png"'}
      body_base64: params.image
      content_type: image/png`)
	proposed := agent.Propose(tb.Asking("act", "a", `{"tags": ["a", "b"], "etag": "\"v1\"", "image": "AP8="}`))
	if shown := proposed.GetCall().GetOperation(); !strings.Contains(shown, `If-Match: "v1"`) {
		t.Errorf("an approver sees %q", shown)
	}
	tb.Is(t, agent.ExecuteID(proposed.GetId(), tb.Patience), succeeded)
	api.want(t, "PUT /logo?tag=a&tag=b \x00\xff", 1)
}

func TestA202CanBeFinal(t *testing.T) {
	t.Parallel()
	api := script(t, func(w http.ResponseWriter, _ *http.Request, _ string, _ int) { w.WriteHeader(http.StatusAccepted) })
	_, agent := governing(t, apiAt(api.URL), `
    call: {method: POST, path: /mail}
    replies: {succeeded: response.status == 202}`)
	tb.Is(t, act(agent, "a"), succeeded)
	api.want(t, "POST", 1)
}

func TestAnOperationIsPolledToItsEnd(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		location, last string
		want           remitv1.State
	}{
		"from the root":  {"/v1/operations/7", "Succeeded", succeeded},
		"a whole URL":    {"URL/v1/operations/7#x", "Succeeded", succeeded},
		"relative":       {"operations/7", "Succeeded", succeeded},
		"below the base": {"/operations/7", "Failed", failed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			api := script(t, func(w http.ResponseWriter, r *http.Request, _ string, nth int) {
				switch {
				case r.Method == http.MethodPost:
					w.Header().Set("Location", strings.Replace(c.location, "URL", "http://"+r.Host, 1))
					w.WriteHeader(http.StatusAccepted)
				case r.URL.Path != "/v1/operations/7", nth == 1:
					w.WriteHeader(http.StatusNotFound)
				case nth == 2:
					w.WriteHeader(http.StatusAccepted)
				case nth == 3:
					fmt.Fprint(w, `{"status": "Running"}`)
				default:
					fmt.Fprintf(w, `{"status": %q}`, c.last)
				}
			})
			_, agent := governing(t, apiAt(api.URL+"/v1"), pollingAction)
			agent.Await(act(agent, "a").GetId(), c.want)
			api.want(t, "POST", 1)
			api.want(t, "GET", 4)
		})
	}
}

const pollingAction = `
    call: {method: POST, path: /rebuild}
    poll: response.headers.location
    status:
      succeeded: record.status == "Succeeded"
      processing: record.status == "Running"
      failed: record.status == "Failed"
    recovery: {give_up_processing: 3s}`

func TestAPollNeverLeavesItsTarget(t *testing.T) {
	t.Parallel()
	elsewhere := script(t, func(w http.ResponseWriter, _ *http.Request, _ string, _ int) {
		fmt.Fprint(w, `{"status": "Succeeded"}`)
	})
	api := script(t, func(w http.ResponseWriter, _ *http.Request, _ string, _ int) {
		w.Header().Set("Location", elsewhere.URL+"/operations/7")
		w.WriteHeader(http.StatusAccepted)
	})
	_, agent := governing(t, apiAt(api.URL), pollingAction)
	agent.Await(act(agent, "a").GetId(), escalated)
	elsewhere.want(t, "", 0)
	api.want(t, "", 1)
}

func TestOnlyTheTargetsOwn404PermitsAResend(t *testing.T) {
	t.Parallel()
	const proxyAnswers = 7 // which takes longer than the timeout and settle together
	var api *scripted
	api = script(t, func(w http.ResponseWriter, r *http.Request, _ string, nth int) {
		switch {
		case r.Method == http.MethodPost && nth == 1:
			panic(http.ErrAbortHandler)
		case r.Method == http.MethodPost && len(api.log) <= proxyAnswers+2:
			t.Error("the order was sent again before the target had been heard")
		case r.Method == http.MethodPost:
		case nth <= proxyAnswers:
			answerWith(w, http.StatusNotFound, []string{"<h1>Not Found</h1>", `{"message": "no route"}`, ""}[nth%3])
		default:
			answerWith(w, http.StatusNotFound, `{"code": "no_such_order"}`)
		}
	})
	_, agent := governing(t, apiAt(api.URL), `
    call: {method: POST, path: /orders, json: {ref: intent_id}}
    readback:
      path: /orders/{intent_id}
      absent: response.status == 404 and response.body.code == "no_such_order"
      records: "[response.body]"
      match: record.ref == intent_id
      agrees: "true"
    recovery: {settle: 100ms}`)
	tb.Is(t, act(agent, "a"), succeeded)
	api.want(t, "POST", 2)
}

func TestADeletionSucceedsWhenItsThingIsGone(t *testing.T) {
	t.Parallel()
	api := script(t, func(w http.ResponseWriter, r *http.Request, _ string, nth int) {
		switch {
		case r.Method == http.MethodDelete:
			panic(http.ErrAbortHandler)
		case nth == 1:
			fmt.Fprint(w, `{"name": "old"}`)
		case nth == 2:
			answerWith(w, http.StatusNotFound, "404 page not found")
		case nth == 3:
			answerWith(w, http.StatusForbidden, `{"code": "no_such_branch"}`)
		default:
			answerWith(w, http.StatusNotFound, `{"code": "no_such_branch"}`)
		}
	})
	bed, agent := governing(t, apiAt(api.URL), `
    call: {method: DELETE, path: /branches/old}
    readback: {path: /branches/old, gone: response.status >= 400 and response.body.code == "no_such_branch"}`)
	tb.Is(t, act(agent, "a"), succeeded, "RESTS_ON_ABSENCE")
	bed.Verify()
	api.want(t, "DELETE", 1)
	api.want(t, "GET", 4)
}

func TestAReadbackFollowsACursorInItsBody(t *testing.T) {
	t.Parallel()
	var record string
	api := script(t, func(w http.ResponseWriter, r *http.Request, body string, _ int) {
		switch {
		case r.URL.Path == "/pages":
			record = body
			panic(http.ErrAbortHandler)
		case body == `{"cursor":"c2","size":1}`:
			fmt.Fprintf(w, `{"results": [%s], "more": false}`, record)
		default:
			fmt.Fprint(w, `{"results": [{"ref": "other"}], "more": true, "cursor": "c2"}`)
		}
	})
	_, agent := governing(t, apiAt(api.URL), `
    call: {method: POST, path: /pages, json: {ref: intent_id}}
    readback:
      method: POST
      path: /query
      json: {size: 1}
      records: response.body.results
      match: record.ref == intent_id
      agrees: "true"
      more: response.body.more
      next: {json: {size: 1, cursor: response.body.cursor}}`)
	tb.Is(t, act(agent, "a"), succeeded)
	api.want(t, "POST /pages", 1)
}

func TestAFactComesFromAnotherTargetAndMayBeAbsent(t *testing.T) {
	t.Parallel()
	api := script(t, func(http.ResponseWriter, *http.Request, string, int) {})
	crm := script(t, func(w http.ResponseWriter, r *http.Request, _ string, _ int) {
		switch r.URL.Path {
		case "/customers/known":
			fmt.Fprint(w, `{"tier": "gold"}`)
		case "/customers/new":
			answerWith(w, http.StatusNotFound, `{"code": "no_such_customer"}`)
		default:
			http.NotFound(w, r)
		}
	})
	_, agent := governing(t, apiAt(api.URL)+`, crm: {rate: 100/s, http: {url: "`+crm.URL+`"}}`, `
    facts:
      tier: {target: crm, path: "/customers/{params.id}", value: response.body.tier, absent: response.body.code == "no_such_customer"}
    call: {method: POST, path: /credit, json: {tier: facts.tier}}`)
	tb.Is(t, agent.Execute(tb.Asking("act", "a", `{"id": "known"}`)), succeeded)
	tb.Is(t, agent.Execute(tb.Asking("act", "b", `{"id": "new"}`)), succeeded)
	_, err := agent.Intents.Execute(t.Context(), tb.Executing(tb.Asking("act", "c", `{"id": "unrouted"}`), 0))
	tb.Refused(t, err, codes.FailedPrecondition, "FACTS_UNAVAILABLE")
	api.want(t, `POST /credit {"tier":"gold"}`, 1)
	api.want(t, `POST /credit {"tier":null}`, 1)
	api.want(t, "", 2)
}
