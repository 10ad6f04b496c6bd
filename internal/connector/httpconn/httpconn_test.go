package httpconn_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/httpconn"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/tests/conntest"
)

const token = "token/of+the-bank"

var (
	env     = connector.Envelope{IntentID: "int_1", Attempt: 2}
	payment = request("POST", "/accounts/ops/payments", `{"reference":"int_1","to":"acme","cents":5}`)
)

func request(method, path, body string) *httpconn.Request {
	return &httpconn.Request{Method: method, Path: path, Body: body}
}

type fixture struct {
	connector.Connector
	server *httptest.Server
	target *httpconn.Target
	dials  atomic.Int64
}

func serve(t testing.TB, protocol string, handler http.HandlerFunc) *fixture {
	f := &fixture{server: httptest.NewUnstartedServer(handler), target: &httpconn.Target{
		URL: "${BANK}", Headers: map[string]string{"Authorization": "Bearer ${TOKEN}"},
		IdempotencyHeader: "Idempotency-Key", AttemptHeader: "Remit-Attempt",
	}}
	f.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	f.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			f.dials.Add(1)
		}
	}
	if protocol == "http" {
		f.server.Start()
	} else {
		f.target.TLS, f.server.TLS = conntest.MutualTLS(t)
		f.server.EnableHTTP2 = protocol == "h2"
		f.server.StartTLS()
	}
	t.Cleanup(f.server.Close)
	secrets := conntest.Env(map[string]string{"BANK": f.server.URL, "TOKEN": token})
	secrets.Dirs = []string{os.TempDir()}
	f.Connector = connector.Target{Timeout: time.Minute, Kind: f.target}.Connect(secrets)
	t.Cleanup(f.Close)
	return f
}

func eachProtocol(t *testing.T, test func(t *testing.T, protocol string)) {
	t.Parallel()
	for _, protocol := range []string{"http", "https", "h2"} {
		t.Run(protocol, func(t *testing.T) { t.Parallel(); test(t, protocol) })
	}
}

func TestEveryFaultIsOneRequest(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		b := bank.New(bank.Options{Token: token})
		f := serve(t, protocol, func(w http.ResponseWriter, r *http.Request) {
			if (r.ProtoMajor == 2) != (protocol == "h2") {
				t.Errorf("the request came over %s", r.Proto)
			}
			b.ServeHTTP(w, r)
		})
		type meaning struct {
			outcome               intent.Outcome
			answered, serverError bool
		}
		table := map[bank.Fault]meaning{
			bank.Processing:             {intent.OutcomeProcessing, true, false},
			bank.LoseRequest:            {intent.OutcomeUnknown, false, false},
			bank.LoseReply:              {intent.OutcomeUnknown, false, false},
			bank.CutBody:                {intent.OutcomeUnknown, false, true},
			bank.HugeBody:               {intent.OutcomeUnknown, false, true},
			bank.BinaryBody:             {intent.OutcomeSucceeded, true, false},
			bank.Redirect(payment.Path): {intent.OutcomeUnknown, true, false},
			bank.Status(204):            {intent.OutcomeSucceeded, true, false},
			bank.Status(408):            {intent.OutcomeUnknown, true, false},
			bank.Status(409):            {intent.OutcomeUnknown, true, false},
			bank.Status(429):            {intent.OutcomeRetry, true, false},
			bank.Status(503):            {intent.OutcomeUnknown, true, true},
		}
		for _, code := range []int{400, 401, 402, 403, 404, 405, 410, 413, 415, 422} {
			table[bank.Status(code)] = meaning{intent.OutcomeRefused, true, false}
		}
		for fault, want := range table {
			before := len(b.Requests())
			b.Fail(bank.None, fault) // the library replays only on a connection that it has used
			conntest.Expect(t, f.Send(t.Context(), env, payment), intent.OutcomeSucceeded, "200")
			reply := f.Send(t.Context(), env, payment)
			if got := (meaning{reply.Outcome, reply.Answered, reply.ServerError}); got != want || reply.Body != nil && !json.Valid(reply.Body) {
				t.Errorf("%v: %+v (%s); want %+v", fault, got, reply.Message, want)
			}
			if sent := len(b.Requests()) - before - 1; sent != 1 {
				t.Errorf("%v: the bank received %d requests", fault, sent)
			}
		}
		if r := b.Requests()[0]; r.Key != "int_1" || r.Attempt != 2 || r.Body != payment.Body {
			t.Errorf("the bank received %+v", r)
		}
	})
}

func TestRequestWithNoBodyIsNotReplayed(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		var calls atomic.Int64
		var f *fixture
		f = serve(t, protocol, func(http.ResponseWriter, *http.Request) {
			if calls.Add(1)%2 == 0 {
				f.server.CloseClientConnections()
			}
		})
		for _, method := range []string{"POST", "DELETE", "GET"} {
			conntest.Expect(t, f.Send(t.Context(), env, request(method, "/", "")), intent.OutcomeSucceeded, "")
			conntest.Expect(t, f.Send(t.Context(), env, request(method, "/", "")), intent.OutcomeUnknown, "no reply")
		}
		if calls.Load() != 6 {
			t.Errorf("6 attempts made %d calls", calls.Load())
		}
	})
}

// pastDeadline is a context as a process sees it on waking from a pause: late, but not yet done.
type pastDeadline struct {
	context.Context
	looks atomic.Int64
	after int64
}

func (c *pastDeadline) Deadline() (time.Time, bool) {
	if c.looks.Add(1) > c.after {
		return time.Now().Add(-time.Second), true
	}
	return time.Now().Add(30 * time.Second), true
}

func TestRetryMeansThatNothingArrived(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		var arrived sync.Map
		f := serve(t, protocol, func(_ http.ResponseWriter, r *http.Request) { arrived.Store(r.URL.Path, true) })
		var notSent []string
		for i := range 200 {
			conntest.Expect(t, f.Send(t.Context(), env, payment), intent.OutcomeSucceeded, "")
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*time.Microsecond)
			if i < 5 {
				ctx = &pastDeadline{Context: t.Context(), after: int64(i)}
			}
			path := "/" + strconv.Itoa(i)
			if reply := f.Send(ctx, env, request("POST", path, "")); reply.Outcome == intent.OutcomeRetry {
				notSent = append(notSent, path)
			} else if i < 3 {
				t.Errorf("past its deadline at look %d, and yet %s", i, reply.Outcome)
			}
			cancel()
		}
		f.Close()
		f.server.Close()
		for _, path := range notSent {
			if _, ok := arrived.Load(path); ok {
				t.Errorf("%s arrived, but was reported as not sent", path)
			}
		}
	})
}

func TestCallThatIsGivenUpIsUnknown(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		ctx, cancel := context.WithCancel(t.Context())
		f := serve(t, protocol, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
		conntest.Expect(t, f.Send(ctx, env, request("POST", "/", "")), intent.OutcomeUnknown, "cancelled")
	})
}

func TestNothingIsSent(t *testing.T) {
	t.Parallel()
	f := serve(t, "http", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s arrived", r.URL) })
	f.target.URL += "/api"
	for _, path := range []string{"/a/../b", "/a/%2e%2E", "/a%2F..%2Fb", "/a/..;x/b", `/a/.%5Cb`, "/a?b c", "/a#b", "/%zz", "/a\r\nb", "x", f.server.URL + "/api/a"} {
		conntest.Expect(t, f.Send(t.Context(), env, request("POST", path, "")), intent.OutcomeRefused, "path")
	}
	other := serve(t, "http", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s arrived elsewhere", r.URL) })
	for _, next := range []string{
		other.server.URL + "/api/a", f.server.URL + "/apix", f.server.URL + "/a", f.server.URL + "/api/../a",
		strings.Replace(f.server.URL, "http", "https", 1) + "/api", strings.Replace(f.server.URL, "//", "//me@", 1) + "/api",
	} {
		if _, err := f.Read(t.Context(), env, request("GET", next, "")); !errors.Is(err, connector.ErrBadRequest) {
			t.Errorf("%s: %v", next, err)
		}
	}
	moved := connector.Envelope{Address: f.server.URL}
	conntest.Expect(t, f.Send(t.Context(), moved, payment), intent.OutcomeRefused, "address has changed")
	if _, err := f.Read(t.Context(), moved, payment); !errors.Is(err, connector.ErrMoved) {
		t.Errorf("reading from a target that moved: %v", err)
	}
	conntest.Expect(t, f.Send(t.Context(), env, nil), intent.OutcomeRefused, "not an HTTP request")
	f.target.URL += "?tenant=acme"
	replaced := &httpconn.Request{Method: "POST", Path: "/a?tenant=other", ExactQuery: true}
	conntest.Expect(t, f.Send(t.Context(), env, replaced), intent.OutcomeRefused, "the target's url sets")
	f.target.Headers["X-Key"] = "${MISSING}"
	conntest.Expect(t, f.Send(t.Context(), env, payment), intent.OutcomeRetry, "set MISSING")
	f.target.Headers["X-Key"] = "two\r\nlines"
	conntest.Expect(t, f.Send(t.Context(), env, payment), intent.OutcomeRetry, "X-Key")
	f.server.Close()
	conntest.Expect(t, f.Send(t.Context(), env, payment), intent.OutcomeRetry, "not sent")
}

func TestReadAndFenceNeedAWholeFinalAnswer(t *testing.T) {
	t.Parallel()
	f := serve(t, "http", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Idempotency-Key") != "" {
			t.Error("the attempt's key came with a read or a fence")
		}
		code, _ := strconv.Atoi(r.URL.Path[1:])
		w.WriteHeader(code)
	})
	for code, ok := range map[int]bool{200: true, 204: true, 101: false, 202: false, 206: false, 304: false, 404: false, 500: false} {
		req := request("GET", "/"+strconv.Itoa(code), "")
		_, readErr := f.Read(t.Context(), env, req)
		if fenceErr := f.Fence(t.Context(), env, req); (readErr == nil) != ok || (fenceErr == nil) != ok {
			t.Errorf("%d: read %v, fence %v", code, readErr, fenceErr)
		}
	}
}

func TestCredentialsStayOutOfRepliesAndLinksStillWork(t *testing.T) {
	t.Parallel()
	var uris []string
	f := serve(t, "http", func(w http.ResponseWriter, r *http.Request) {
		uris = append(uris, r.RequestURI)
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		w.Header().Add("Link", `<?page=2,3&key=`+r.URL.Query().Get("key")+`>; title="a, <b>; rel=prev"; REL="next last"`)
		w.Header().Add("Link", `</first>;rel=first, </other>; rel=next`)
		fmt.Fprintf(w, `{"self":"http://%s","echo":%q}`, r.Host, r.Header.Get("Authorization"))
	})
	f.target.URL += "/api?key=key-in-the-query"
	reply, err := f.Read(t.Context(), env, request("GET", "/a%2Fb?page=1", ""))
	conntest.Must(t, err)
	next := f.server.URL + "/api/a%2Fb?page=2,3&key=[redacted]"
	if want := (map[string]string{"next": next, "last": next, "first": f.server.URL + "/first"}); !maps.Equal(reply.Links, want) {
		t.Errorf("links %v; want %v", reply.Links, want)
	}
	if want := `{"self":"` + f.server.URL + `","echo":"Bearer [redacted]"}`; string(reply.Body) != want || reply.Headers["x-echo"] != "Bearer [redacted]" {
		t.Errorf("body %s, headers %v", reply.Body, reply.Headers)
	}
	_, err = f.Read(t.Context(), env, request("GET", next, ""))
	if err != nil || uris[1] != "/api/a%2Fb?page=2,3&key=key-in-the-query" {
		t.Errorf("asked for %v: %v", uris, err)
	}
}

func TestAKeyInTheQueryArrivesWholeAndIsRedacted(t *testing.T) {
	t.Parallel()
	const key = "Zm9v+c2Vj&cmV0/a2V5=="
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("code") != key || r.URL.Query().Get("v") != "1" {
			t.Errorf("%s arrived", r.URL)
		}
		fmt.Fprintf(w, `[%q, %q]`, r.URL.Query().Get("code"), r.URL.RawQuery)
	}))
	t.Cleanup(server.Close)
	for _, saved := range []string{key, "Zm9v%2Bc2Vj%26cmV0%2Fa2V5%3D%3D"} {
		secrets := conntest.Env(map[string]string{"SHOP_URL": server.URL, "SHOP_CODE": saved})
		c := connector.Target{Timeout: time.Minute, Kind: &httpconn.Target{URL: "${SHOP_URL}?code=${SHOP_CODE}&v=1"}}.Connect(secrets)
		t.Cleanup(c.Close)
		reply, err := c.Read(t.Context(), env, request("GET", "/a", ""))
		if err != nil || strings.Contains(string(reply.Body), "Zm9v") {
			t.Errorf("got %s: %v", reply.Body, err)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	t.Parallel()
	f := serve(t, "http", func(w http.ResponseWriter, r *http.Request) {
		value, _ := io.ReadAll(r.Body)
		w.Header().Set("Retry-After", string(value))
		w.Header().Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	for value, want := range map[string]time.Duration{
		"3": 3 * time.Second, "Mon, 01 Jan 2001 00:01:00 GMT": time.Minute, "1e30": 24 * time.Hour, "-1": 0, "NaN": 0, "soon": 0,
	} {
		if got := f.Send(t.Context(), env, request("POST", "", value)).RetryAfter; got != want {
			t.Errorf("%s: %v; want %v", value, got, want)
		}
	}
}

func TestChangedCertificateFilesArePickedUp(t *testing.T) {
	t.Parallel()
	f := serve(t, "https", func(http.ResponseWriter, *http.Request) {})
	right, file := f.target.TLS, t.TempDir()+"/ca.pem"
	wrong, _ := conntest.MutualTLS(t)
	f.target.TLS.CA = "${file:" + file + "}"
	for _, step := range []struct {
		ca      string
		outcome intent.Outcome
		words   string
	}{
		{"junk", intent.OutcomeRetry, "no PEM"}, {right.CA, intent.OutcomeSucceeded, ""}, {wrong.CA, intent.OutcomeRetry, "certificate"},
	} {
		conntest.Must(t, os.WriteFile(file, []byte(step.ca), 0o600))
		conntest.Expect(t, f.Send(t.Context(), env, payment), step.outcome, step.words)
	}
}

func TestConnectionsAreReused(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		const callers, calls = 50, 40
		f := serve(t, protocol, func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
		var group sync.WaitGroup
		for caller := range callers {
			group.Go(func() {
				for range calls {
					if reply := f.Send(t.Context(), env, request("POST", "/", strconv.Itoa(caller))); string(reply.Body) != strconv.Itoa(caller) {
						t.Errorf("caller %d got %s (%s)", caller, reply.Body, reply.Message)
					}
				}
			})
		}
		group.Wait()
		if dials := f.dials.Load(); dials > callers*calls/4 {
			t.Errorf("%d connections for %d callers", dials, callers)
		}
	})
}

func BenchmarkSend(b *testing.B) {
	f := serve(b, "http", bank.New(bank.Options{Token: token}).ServeHTTP)
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			conntest.Expect(b, f.Send(b.Context(), env, payment), intent.OutcomeSucceeded, "")
		}
	})
	b.ReportMetric(float64(f.dials.Load()), "dials")
}
