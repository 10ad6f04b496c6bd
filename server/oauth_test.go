package server_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	idt "github.com/remit/remit/internal/tests/identitytest"
	tb "github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/server"
)

const (
	metadataPath  = "/.well-known/oauth-protected-resource"
	mcpEndpoint   = "https://remit.example.com/mcp"
	bareChallenge = `Bearer realm="remit"`
	namedMetadata = `, resource_metadata="https://remit.example.com` + metadataPath + `/mcp"`
)

type webAnswer struct {
	code   int
	header http.Header
	body   string
}

// askAsHost sends a request to a replica under another host's name. A POST is an MCP ping.
func askAsHost(t *testing.T, r *tb.Replica, host, method, path, token string) webAnswer {
	t.Helper()
	var body io.Reader
	if method == http.MethodPost {
		body = strings.NewReader(`{"jsonrpc": "2.0", "id": 1, "method": "ping"}`)
	}
	request := must(http.NewRequestWithContext(t.Context(), method, "http://"+r.HTTPAddr()+path, body))
	request.Host = host
	request.Header.Set("X-Forwarded-Host", "evil.example")
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return webAnswer{code: response.StatusCode, header: response.Header, body: string(must(io.ReadAll(response.Body)))}
}

func (a webAnswer) challenges(t *testing.T, want string) {
	t.Helper()
	if got := a.header.Get("WWW-Authenticate"); a.code != http.StatusUnauthorized || got != want {
		t.Errorf("got %d with %s; want 401 with %s", a.code, got, want)
	}
}

func (a webAnswer) says(t *testing.T, code int, text string) {
	t.Helper()
	if a.code != code || !strings.Contains(a.body, text) {
		t.Errorf("got %d with %s; want %d with %s", a.code, a.body, code, text)
	}
}

func withMCPIssuer(p *idt.Provider) tb.Edit {
	clients := fmt.Sprintf("  clients: {url: %q, audience: %q, kind: agent, prefix: 'mcp:', mcp_scopes: [openid, remit]}\n", p.Issuer(), mcpEndpoint)
	return tb.File("issuers.yaml", p.YAML("")+clients)
}

func TestAnMCPClientLearnsWhereToSignIn(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	bed := tb.New(t, tb.Options{Configure: func(c *server.Config) { c.PublicURL = "https://remit.example.com/" }})
	other := bed.Start()
	ask := func(method, path, token string) webAnswer {
		return askAsHost(t, other, "evil.example", method, path, token)
	}

	ask(http.MethodGet, metadataPath, "").says(t, http.StatusNotFound, "add one with the audience "+mcpEndpoint)
	ask(http.MethodPost, "/mcp", "").challenges(t, bareChallenge)

	bed.Install(tb.Bundle(t, withMCPIssuer(p)))
	document := fmt.Sprintf(`{"resource":%q,"resource_name":"Remit","authorization_servers":[%q],"scopes_supported":["openid","remit"],"bearer_methods_supported":["header"]}`, mcpEndpoint, p.Issuer())
	for _, path := range []string{metadataPath, metadataPath + "/mcp"} {
		read := ask(http.MethodGet, path, "")
		read.says(t, http.StatusOK, document)
		preflight := ask(http.MethodOptions, path, "")
		preflight.says(t, http.StatusNoContent, "")
		if read.header.Get("Access-Control-Allow-Origin") != "*" || preflight.header.Get("Access-Control-Allow-Headers") != "*" {
			t.Errorf("a page cannot read %s: %v, %v", path, read.header, preflight.header)
		}
	}
	ask(http.MethodGet, "/.well-known/oauth-authorization-server", "").says(t, http.StatusNotFound, "")
	ask(http.MethodPost, "/mcp", "").challenges(t, bareChallenge+namedMetadata)
	ask(http.MethodPost, "/mcp", p.Token("", idt.Claims{"aud": mcpEndpoint})).says(t, http.StatusOK, `"result"`)
}

func TestListingAnIssuerForMCPClientsAcceptsNoOtherAudience(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	bed := tb.New(t, tb.Options{Configure: func(c *server.Config) { c.PublicURL = "https://remit.example.com" }}, trusting(p, "mcp_scopes: [email]"))
	ping := func(audience string) webAnswer {
		return askAsHost(t, bed.Replica, "remit.example.com", http.MethodPost, "/mcp", p.Token("ann@example.com", idt.Claims{"aud": audience}))
	}
	ping("remit").says(t, http.StatusOK, `"result"`)
	refused := ping(mcpEndpoint)
	refused.challenges(t, bareChallenge+`, error="invalid_token"`+namedMetadata)
	refused.says(t, http.StatusUnauthorized, `an audience in "`+mcpEndpoint)
}

func TestWithoutAPublicURLOnlyAnAudienceGivesTheAddress(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, withMCPIssuer(idt.NewProvider(t)))
	askAsHost(t, bed.Replica, "remit.example.com", http.MethodGet, metadataPath, "").says(t, http.StatusOK, mcpEndpoint)
	askAsHost(t, bed.Replica, "remit.example.com", http.MethodPost, "/mcp", "").challenges(t, bareChallenge+namedMetadata)
	askAsHost(t, bed.Replica, "evil.example", http.MethodGet, metadataPath, "").says(t, http.StatusNotFound, "--public-url")
	askAsHost(t, bed.Replica, "evil.example", http.MethodPost, "/mcp", "").challenges(t, bareChallenge)
}
