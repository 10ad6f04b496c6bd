package server_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	tb "github.com/remit/remit/internal/tests/testbed"
)

// tokenIssuer numbers its tokens. Only those from firstValid on are accepted.
type tokenIssuer struct {
	*scripted
	firstValid atomic.Int64
}

const tokenPrefix = "token-of-the-test-"

func newTokenIssuer(t *testing.T) *tokenIssuer {
	return &tokenIssuer{scripted: script(t, func(w http.ResponseWriter, r *http.Request, _ string, nth int) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id != "remit" || secret != tb.BankToken {
			answerWith(w, http.StatusUnauthorized, `{"error": "invalid_client"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token": "%s%d", "expires_in": 3600}`, tokenPrefix, nth)
	})}
}

func (i *tokenIssuer) accepts(w http.ResponseWriter, r *http.Request) bool {
	var number int64
	_, err := fmt.Sscanf(r.Header.Get("Authorization"), "Bearer "+tokenPrefix+"%d", &number)
	if err != nil || number < i.firstValid.Load() {
		w.WriteHeader(http.StatusUnauthorized)
		return false
	}
	return true
}

func (i *tokenIssuer) target(kind, url, client string) string {
	return fmt.Sprintf(`api: {%s: {url: %q, auth: {oauth2: {token_url: %q, client_id: %s, client_secret: "${BANK_TOKEN}"}}}}`, kind, url, i.URL+"/token", client)
}

func TestATokenIsSharedRenewedOnceAndNeverStored(t *testing.T) {
	t.Parallel()
	issuer := newTokenIssuer(t)
	var effects atomic.Int64
	api := script(t, func(w http.ResponseWriter, r *http.Request, _ string, _ int) {
		if issuer.accepts(w, r) {
			effects.Add(1)
			fmt.Fprintf(w, `{"you": %q}`, r.Header.Get("Authorization"))
		}
	})
	bed, agent := governing(t, issuer.target("http", api.URL, "remit"), `
    call: {method: POST, path: /pay}
    recovery: {attempts: 1}`)
	for round := range 2 {
		var callers sync.WaitGroup
		for i := range 20 {
			callers.Go(func() {
				if in := tb.Is(t, act(agent, fmt.Sprint(round, "/", i)), succeeded); strings.Contains(in.String(), tokenPrefix) {
					t.Errorf("the token shows in %v", in)
				}
			})
		}
		callers.Wait()
		issuer.want(t, "POST", round+1)
		issuer.firstValid.Store(2)
	}
	issuer.firstValid.Store(1000)
	before := api.count("POST")
	tb.Is(t, act(agent, "revoked"), failed, "TARGET_REFUSED")
	api.want(t, "POST", before+2)
	if effects.Load() != 40 {
		t.Errorf("there were %d effects", effects.Load())
	}
	bed.Verify()
}

func TestAReadRenewsItsToken(t *testing.T) {
	t.Parallel()
	issuer := newTokenIssuer(t)
	issuer.firstValid.Store(2)
	api := script(t, func(w http.ResponseWriter, r *http.Request, _ string, _ int) { issuer.accepts(w, r) })
	_, agent := governing(t, issuer.target("http", api.URL, "remit"), `
    facts: {f: {path: /fact, value: response.status}}
    call: {method: POST, path: /pay}`)
	tb.Is(t, act(agent, "a"), succeeded)
	api.want(t, "GET", 2)
	api.want(t, "POST", 1)
}

func TestAnMCPTargetRenewsItsToken(t *testing.T) {
	t.Parallel()
	issuer := newTokenIssuer(t)
	issuer.firstValid.Store(2)
	var effects atomic.Int64
	tools := sdk.NewServer(&sdk.Implementation{Name: "tools"}, nil)
	sdk.AddTool(tools, &sdk.Tool{Name: "pay"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		effects.Add(1)
		return &sdk.CallToolResult{}, nil, nil
	})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return tools }, &sdk.StreamableHTTPOptions{Stateless: true})
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if issuer.accepts(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(api.Close)
	_, agent := governing(t, issuer.target("mcp", api.URL, "remit"), `
    call: {tool: pay}
    recovery: {attempts: 1}`)
	tb.Is(t, act(agent, "a"), succeeded)
	if effects.Load() != 1 {
		t.Errorf("there were %d effects", effects.Load())
	}
}

func TestWithNoTokenNothingIsSent(t *testing.T) {
	t.Parallel()
	api := script(t, func(http.ResponseWriter, *http.Request, string, int) {})
	_, agent := governing(t, newTokenIssuer(t).target("http", api.URL, "stranger"), `
    call: {method: POST, path: /pay}
    recovery: {attempts: 1}`)
	if in := tb.Is(t, act(agent, "a"), failed, "NOT_ACTED"); !strings.Contains(in.String(), "401 Unauthorized (invalid_client)") {
		t.Errorf("got %v", in.GetReasons())
	}
	api.want(t, "", 0)
}

func TestAProxysRefusalMeansNeverSent(t *testing.T) {
	t.Parallel()
	api := script(t, func(http.ResponseWriter, *http.Request, string, int) {})
	proxy := script(t, func(w http.ResponseWriter, r *http.Request, _ string, nth int) {
		r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
		_, password, _ := r.BasicAuth()
		if nth <= 2 || password != tb.BankToken || r.Method != http.MethodConnect || "http://"+r.Host != api.URL {
			w.WriteHeader([]int{http.StatusNotFound, http.StatusBadGateway}[nth%2])
			return
		}
		target := must(net.Dial("tcp", r.Host))
		client, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(client, "HTTP/1.1 200 Connected\r\n\r\n")
		for _, ends := range [][2]net.Conn{{client, target}, {target, client}} {
			go func() {
				defer ends[0].Close()
				_, _ = io.Copy(ends[0], ends[1])
			}()
		}
	})
	through := strings.Replace(proxy.URL, "//", "//remit:${BANK_TOKEN}@", 1)
	_, agent := governing(t, `api: {http: {url: "`+api.URL+`", proxy: "`+through+`"}}`, `
    call: {method: POST, path: /pay}`)
	tb.Is(t, act(agent, "a"), succeeded)
	proxy.want(t, "CONNECT", 3)
	api.want(t, "POST /pay", 1)
}
