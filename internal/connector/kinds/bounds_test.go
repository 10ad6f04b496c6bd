package kinds_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/auth"
	"github.com/remit/remit/internal/connector/grpcconn"
	"github.com/remit/remit/internal/connector/httpconn"
	"github.com/remit/remit/internal/connector/kinds"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/connector/smtpconn"
	"github.com/remit/remit/internal/connector/sqlconn"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/tests/conntest"
)

// treatments says what a team's bounds do about each key. One that is dialled needs a row in waysOut.
var treatments = map[string]string{
	"it is dialled": `http.url http.proxy mcp.url mcp.proxy auth.oauth2.token_url auth.github_app.installation_id
		grpc.address smtp.address postgres.url`,
	"it may name no header that routes": `http.headers http.idempotency_header http.attempt_header mcp.headers grpc.metadata`,
	"it is refused":                     `mcp.command mcp.env noticeboard.folder`,
	"it reads only through Secrets, and leads nowhere": `tls.ca tls.cert tls.key http.webhook_secret smtp.from smtp.username smtp.password
		auth.oauth2.client_id auth.oauth2.client_secret auth.oauth2.private_key auth.oauth2.key_id auth.oauth2.scopes auth.oauth2.params
		auth.aws.region auth.aws.service auth.aws.access_key_id auth.aws.secret_access_key auth.aws.session_token
		auth.github_app.app_id auth.github_app.private_key`,
	"it reads nothing, and leads nowhere": `http.quote_idempotency_key postgres.marker_table grpc.plaintext mcp.session smtp.encryption`,
}

// leafKeys names the keys of a struct. Those that kinds share are named without the kind.
func leafKeys(prefix string, t reflect.Type) []string {
	if t.Kind() == reflect.Pointer {
		return leafKeys(prefix, t.Elem())
	}
	if t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		return leafKeys(prefix, t.Elem())
	}
	if t.Kind() != reflect.Struct {
		return []string{prefix}
	}
	if shared, ok := map[reflect.Type]string{reflect.TypeFor[connector.TLS](): "tls", reflect.TypeFor[auth.Config](): "auth"}[t]; ok {
		prefix = shared
	}
	var keys []string
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		keys = append(keys, leafKeys(prefix+"."+name, field.Type)...)
	}
	return keys
}

func TestTheBoundsHaveConsideredEveryKey(t *testing.T) {
	var listed, found []string
	for _, keys := range treatments {
		listed = append(listed, strings.Fields(keys)...)
	}
	for _, kind := range kinds.All {
		found = append(found, leafKeys(kind.Traits().BundleKey, reflect.TypeOf(kind))...)
		_, bounded := kind.(connector.Bounded)
		if bounded && !slices.ContainsFunc(waysOut("a:1", "b:2"), func(w wayOut) bool { return reflect.TypeOf(w.kind) == reflect.TypeOf(kind) }) {
			t.Errorf("%T says that it keeps within bounds; show that in waysOut", kind)
		}
	}
	for _, key := range found {
		if !slices.Contains(listed, key) {
			t.Errorf("could %s take a team's target to another's secret or system? See to that, and list it in treatments", key)
		}
	}
	for _, key := range listed {
		if !slices.Contains(found, key) {
			t.Errorf("treatments lists %s, which is no key", key)
		}
	}
}

// place records the keys at which errors are reported.
type place struct {
	key      string
	reported *[]string
	headers  []string
}

func (p place) At(key string) connector.Place {
	p.key = strings.TrimPrefix(p.key+"."+key, ".")
	return p
}

func (p place) Entries(key string) (entries []connector.Entry) {
	for _, name := range p.headers {
		entries = append(entries, connector.Entry{Place: p.At(key).At(name), Name: name})
	}
	return entries
}

func (place) Unreadable() bool        { return false }
func (p place) Errorf(string, ...any) { *p.reported = append(*p.reported, p.key) }

func reportedKeys(b *connector.Bounds, kind connector.Kind, headers ...string) string {
	var keys []string
	b.Check(kind, place{reported: &keys, headers: headers})
	return strings.Join(slices.Compact(keys), " ")
}

// server counts its connections.
type server struct {
	address     string
	connections atomic.Int32
}

func newServer(t *testing.T) *server {
	s := &server{}
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("redirect"); to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		}
	}))
	web.Config.ReadHeaderTimeout = 50 * time.Millisecond // a mail client waits to be greeted
	web.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	web.Start()
	t.Cleanup(web.Close)
	s.address = web.Listener.Addr().String()
	return s
}

// wayOut is a target that would dial another's address because of one key.
type wayOut struct {
	key  string
	kind connector.Kind
}

func oauth2At(url string) *auth.Config {
	return &auth.Config{OAuth2: &auth.OAuth2{TokenURL: url, ClientID: "id", ClientSecret: "hunter2hunter2"}}
}

func waysOut(own, other string) []wayOut {
	_, ownPort, _ := net.SplitHostPort(own)
	_, otherPort, _ := net.SplitHostPort(other)
	if strings.HasPrefix(other, "$") {
		otherPort = "${OTHER_PORT}"
	}
	const database = "/db?sslmode=disable"
	return []wayOut{
		{"url", &httpconn.Target{URL: "http://me:hunter2hunter2@" + other + "/hunter2hunter2"}},
		{"proxy", &httpconn.Target{URL: "http://" + own, Proxy: connector.Proxy("http://" + other)}},
		{"auth.oauth2.token_url", &httpconn.Target{URL: "http://" + own, Auth: oauth2At("http://" + other)}},
		{"url", &mcpconn.Target{URL: "http://" + other}},
		{"url", &mcpconn.Target{URL: "http://" + other, Session: mcpconn.SessionPerPrincipal}},
		{"proxy", &mcpconn.Target{URL: "http://" + own, Proxy: connector.Proxy("http://" + other)}},
		{"auth.oauth2.token_url", &mcpconn.Target{URL: "http://" + own, Auth: oauth2At("http://" + other)}},
		{"address", &grpcconn.Target{Address: other}},
		{"address", &smtpconn.Target{Address: other, From: "a@example.test"}},
		{"url", &sqlconn.Target{URL: "postgres://me:hunter2hunter2@" + other + database}},
		{"url", &sqlconn.Target{URL: "postgres://me@" + own + database + "&port=" + otherPort}},
		{"url", &sqlconn.Target{URL: "postgres://me@" + database + "&host=127.0.0.1,127.0.0.1&port=" + ownPort + "," + otherPort}},
	}
}

var requests = []connector.Request{
	&httpconn.Request{Method: http.MethodPost, Path: "/"},
	&mcpconn.Request{Tool: "t", Arguments: "{}"},
	&grpcconn.Request{},
	&sqlconn.Request{SQL: "SELECT 1"},
	&connector.Mail{To: []string{"b@example.test"}, Recipients: []string{"b@example.test"}},
	&notice{},
}

var envelope = connector.Envelope{IntentID: "int_1", Attempt: 1}

func requestFor(kind connector.Kind) connector.Request {
	return requests[slices.IndexFunc(requests, func(r connector.Request) bool { return reflect.TypeOf(r) == reflect.TypeOf(kind.NewRequest()) })]
}

func connect(t *testing.T, b *connector.Bounds, kind connector.Kind, secrets connector.Secrets) connector.Connector {
	c := connector.Target{Timeout: 300 * time.Millisecond, Kind: kind, Bounds: b}.Connect(secrets)
	t.Cleanup(c.Close)
	return c
}

func expectRefusal(t *testing.T, c connector.Connector, request connector.Request) {
	t.Helper()
	reply := c.Send(t.Context(), envelope, request)
	if reply.Outcome != intent.OutcomeRefused && reply.Outcome != intent.OutcomeRetry ||
		!strings.Contains(reply.Message, "team billing may not") || strings.Contains(reply.Message, "hunter2") {
		t.Errorf("got %s: %s", reply.Outcome, reply.Message)
	}
	_, readErr := c.Read(t.Context(), envelope, request)
	if fenceErr := c.Fence(t.Context(), envelope, request); readErr == nil || fenceErr == nil {
		t.Errorf("the read gave %v, and the fence %v", readErr, fenceErr)
	}
}

func TestNoKindDialsOutOfBounds(t *testing.T) {
	for i, way := range waysOut("a:1", "b:2") {
		t.Run(fmt.Sprint(way.kind.Traits().BundleKey, ".", way.key), func(t *testing.T) {
			t.Parallel()
			own := newServer(t)
			other := newServer(t)
			_, port, _ := net.SplitHostPort(other.address)
			secrets := conntest.Env(map[string]string{"OTHER": other.address, "OTHER_PORT": port})
			bounds := &connector.Bounds{Team: "billing", Secrets: []string{"*"}, Addresses: []string{own.address}}
			written := waysOut(own.address, other.address)[i].kind
			substituted := waysOut(own.address, "${OTHER}")[i].kind
			if got, early := reportedKeys(bounds, written), reportedKeys(bounds, substituted); got != way.key || early != "" {
				t.Errorf("the check reported %q, and %q with a substitution", got, early)
			}
			for _, kind := range []connector.Kind{written, substituted} {
				c := connect(t, bounds, kind, secrets)
				if _, err := c.Address(); !errors.Is(err, connector.ErrOutOfBounds) {
					t.Errorf("Address gave %v", err)
				}
				expectRefusal(t, c, requestFor(kind))
			}
			expectRefusal(t, connect(t, &connector.Bounds{Team: "billing"}, written, secrets), requestFor(written))
			if own.connections.Load()+other.connections.Load() > 0 {
				t.Fatal("something was dialled")
			}

			wide := &connector.Bounds{Team: "billing", Addresses: []string{own.address, other.address}}
			c := connector.Target{Timeout: 5 * time.Second, Kind: written, Bounds: wide}.Connect(secrets)
			defer c.Close()
			reply := c.Send(t.Context(), envelope, requestFor(written))
			if got := reportedKeys(wide, written); got != "" || other.connections.Load() == 0 {
				t.Errorf("within the bounds, the check reported %q, and the call gave: %s", got, reply.Message)
			}
		})
	}
}

func TestNothingLeadsAnHTTPTargetOffItsPath(t *testing.T) {
	own := newServer(t)
	other := newServer(t)
	base := "http://" + own.address + "/billing"
	bounds := &connector.Bounds{Team: "billing", Secrets: []string{"*"}, Addresses: []string{base}}
	secrets := conntest.Env(map[string]string{"KEY": "no key"})
	app := &auth.Config{GitHubApp: &auth.GitHubApp{AppID: "1", InstallationID: "2", PrivateKey: "${KEY}"}}
	for _, kind := range []connector.Kind{
		&httpconn.Target{URL: base + "-eu"},
		&httpconn.Target{URL: base, Auth: app},
		&httpconn.Target{URL: base, Headers: connector.Headers{"Host": "hr.test"}},
		&httpconn.Target{URL: base, IdempotencyHeader: "X-Original-URL", AttemptHeader: "Host"},
		&mcpconn.Target{URL: base + "/../hr"},
		&mcpconn.Target{URL: base, Headers: connector.Headers{"x_rewrite_url": "/hr"}},
	} {
		c := connect(t, bounds, kind, secrets)
		conntest.Expect(t, c.Send(t.Context(), envelope, requestFor(kind)), intent.OutcomeRefused, "team billing may not")
	}
	c := connect(t, bounds, &httpconn.Target{URL: base}, secrets)
	for _, link := range []string{"/../hr", "/%252e%252e/hr", base + "-eu", "http://" + other.address + "/billing"} {
		if _, err := c.Read(t.Context(), envelope, &httpconn.Request{Method: http.MethodGet, Path: link}); err == nil {
			t.Errorf("%s was read", link)
		}
	}
	if own.connections.Load() > 0 {
		t.Error("a request left")
	}

	redirect := "/?redirect=http://" + other.address
	c.Send(t.Context(), envelope, &httpconn.Request{Method: http.MethodPost, Path: redirect})
	for _, kind := range []connector.Kind{&mcpconn.Target{URL: base + redirect}, &httpconn.Target{URL: base, Auth: oauth2At(base + redirect)}} {
		connect(t, bounds, kind, secrets).Send(t.Context(), envelope, requestFor(kind))
	}
	if own.connections.Load() == 0 || other.connections.Load() > 0 {
		t.Errorf("the target saw %d connections, and where it redirects to %d", own.connections.Load(), other.connections.Load())
	}
}

func TestAProxyOpensNoTunnelOutOfBounds(t *testing.T) {
	proxy := newServer(t)
	kind := &httpconn.Target{URL: "http://" + newServer(t).address, Proxy: connector.Proxy("http://" + proxy.address)}
	expectRefusal(t, connect(t, &connector.Bounds{Team: "billing", Addresses: []string{proxy.address}}, kind, connector.Secrets{}), requestFor(kind))
	if proxy.connections.Load() > 0 {
		t.Error("the proxy was asked")
	}
}

func TestATeamHasNoCommandAndNoKindThatIgnoresBounds(t *testing.T) {
	dir := t.TempDir()
	bounds := &connector.Bounds{Team: "billing", Secrets: []string{"*", "/*"}, Addresses: []string{"*"}}
	for _, kind := range []connector.Kind{&noticeboard{Folder: dir}, &mcpconn.Target{Command: []string{"touch", dir + "/ran"}}} {
		var keys []string
		bounds.Check(kind, place{reported: &keys})
		c := connect(t, bounds, kind, connector.Secrets{Commands: []string{"touch " + dir + "/ran"}})
		expectRefusal(t, c, requestFor(kind))
		if _, err := c.Address(); err == nil || len(keys) != 1 || len(must(os.ReadDir(dir))) > 0 {
			t.Errorf("%T: Address gave %v, and the check %q", kind, err, keys)
		}
	}
}

// Nothing here is dialled.
func TestTheCheckJudgesWhatIsWrittenOut(t *testing.T) {
	bounds := &connector.Bounds{Secrets: []string{"/billing/*"}, Addresses: []string{"https://gw.test/billing", "postgresql://db.test/billing", "*:1"}}
	app := &auth.Config{GitHubApp: &auth.GitHubApp{InstallationID: "${ID}"}}
	const database = "postgres://me:${PASSWORD}@db.test"
	for kind, want := range map[connector.Kind]string{
		&httpconn.Target{URL: "${URL}"}:                                            "",
		&httpconn.Target{URL: "https://gw.test:${PORT}/hr"}:                        "",
		&httpconn.Target{URL: "https://gw.test/${file:/billing/path}"}:             "",
		&httpconn.Target{URL: "https://gw.test/hr/${PATH}"}:                        "url",
		&httpconn.Target{URL: "https://${USER}@hr.test"}:                           "url",
		&httpconn.Target{URL: "https://gw.test/billing", Auth: app}:                "auth.github_app",
		&httpconn.Target{URL: "${URL}", AttemptHeader: "Host"}:                     "attempt_header",
		&mcpconn.Target{Env: map[string]string{}}:                                  "env",
		&grpcconn.Target{Address: "a.test:1"}:                                      "",
		&grpcconn.Target{Address: "unix:1"}:                                        "address",
		&grpcconn.Target{Address: "unix:///run/a:1"}:                               "address",
		&grpcconn.Target{Address: "dns://a.test/b.test:1"}:                         "address",
		&sqlconn.Target{URL: database + "/billing?sslkey=/billing/key"}:            "",
		&sqlconn.Target{URL: database + "/${DB}?sslrootcert=system&sslkey=${KEY}"}: "",
		&sqlconn.Target{URL: database + "/billing?sslkey=/hr/key"}:                 "url",
		&sqlconn.Target{URL: database + "/billing/x"}:                              "url",
		&sqlconn.Target{URL: database + "/billing?dbname=hr"}:                      "url",
		&sqlconn.Target{URL: database + ",hr.test/billing"}:                        "url",
		&sqlconn.Target{URL: database + "/billing?host=/run/postgresql&port=1"}:    "url",
		&sqlconn.Target{URL: "postgres://me@db.test/billing?service=hr"}:           "url",
		&sqlconn.Target{URL: "postgres://me@db.test/billing?hostaddr=192.0.2.1"}:   "url",
		&sqlconn.Target{URL: "postgres://me@/billing"}:                             "url",
	} {
		if got := reportedKeys(bounds, kind); got != want {
			t.Errorf("%+v: reported %q, want %q", kind, got, want)
		}
	}
	if got := reportedKeys(bounds, &httpconn.Target{}, "Accept", "Host"); got != "headers.Host" {
		t.Errorf("of the headers, reported %q", got)
	}
}
