package drill_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/drill"
	"github.com/remit/remit/internal/tests/conntest"
)

// things is a target in which every thing exists until it is deleted. A job is done at the second look.
type things struct {
	mu      sync.Mutex
	deleted map[string]bool
	looks   int
}

func (s *things) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case r.URL.Path == "/jobs":
		w.Header().Set("Location", "/jobs/1")
		w.WriteHeader(http.StatusAccepted)
	case r.URL.Path == "/jobs/1":
		s.looks++
		fmt.Fprintf(w, `{"done": %t}`, s.looks > 1)
	case s.deleted[r.URL.Path]:
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, `{"code": "no_such_thing"}`)
	default:
		s.deleted[r.URL.Path] = r.Method == http.MethodDelete
	}
}

func configureThings(t *testing.T, name, keys string) drill.Config {
	server := httptest.NewServer(&things{deleted: map[string]bool{"/things/never": true}})
	t.Cleanup(server.Close)
	b, err := bundle.Load(bundle.Files{"p.rego": []byte("package p\nallow := true"), "remit.yaml": []byte(`
targets: {api: {http: {url: "` + server.URL + `"}}}
actions:
  act: {target: api, policy: p, resource: params.name, params: {required: [name], properties: {name: {type: string}}}, ` + keys + `}`)})
	conntest.Must(t, err)
	c := b.Targets["api"].Connect(connector.Secrets{})
	t.Cleanup(c.Close)
	return drill.Config{Action: b.Actions["act"], Target: c, Params: []byte(`{"name":"` + name + `"}`), Wait: 2 * time.Second, Watch: time.Millisecond}
}

func TestADeletion(t *testing.T) {
	t.Parallel()
	const ownWord = ` and response.body.code == "no_such_thing"`
	const deletion = `call: {method: DELETE, path: "/things/{params.name}"}, readback: {path: "/things/{params.name}", gone: response.status == 404` + ownWord + `}`
	expect(t, configureThings(t, "{trial}", deletion), "lost-request", drill.Held, "")
	expect(t, configureThings(t, "one", deletion), "lost-request", drill.Inconclusive, "an earlier trial used up the thing")
	expect(t, configureThings(t, "never", deletion), "lost-reply", drill.Inconclusive, "gone already")
	expect(t, configureThings(t, "one", strings.Replace(deletion, ownWord, "", 1)), "proxy-404", drill.Broken, "would report a deletion")
}

func TestALookupThatBelievesAny404(t *testing.T) {
	t.Parallel()
	const lookup = `call: {method: PUT, path: /x}, readback: {path: /x, records: "[response.body]", match: record.name == params.name, absent: response.status == 404}`
	expect(t, configureThings(t, "one", lookup), "proxy-404", drill.Broken, "could send the call again")
}

func TestAnAnswerOf202(t *testing.T) {
	t.Parallel()
	const job = `call: {method: POST, path: /jobs}, `
	const status = `, status: {succeeded: record.done, processing: not record.done}`
	expect(t, configureThings(t, "one", job+`poll: response.headers.location`+status), "poll", drill.Held, "the work was done")
	expect(t, configureThings(t, "one", job+`poll: response.headers.link`+status), "poll", drill.Broken, "nothing to poll")
	expect(t, configureThings(t, "one", job+`poll: '"/things/never"'`+status), "poll", drill.Broken, "cannot be followed")
	expect(t, configureThings(t, "one", job+`replies: {succeeded: response.status == 202}`), "final-reply", drill.Held, "counts as a success")
	expect(t, configureThings(t, "one", job+`replies: {succeeded: response.status == 204}`), "final-reply", drill.Inconclusive, "mend replies.succeeded")
}
