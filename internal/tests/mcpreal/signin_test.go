//go:build integration

package mcpreal

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

// issuersYAML has the guide's issuer, and before it by name a provider's other audiences.
const issuersYAML = `issuers:
  api: {url: %[1]q, audience: remit-api, kind: service}
  corp: {url: %[1]q, audience: remit, kind: human, client_id: remit}
  mcp: {url: %[1]q, audience: %[2]q, kind: agent, prefix: "mcp:", %[3]s}
`

func startProvider(t *testing.T) (issuer string) {
	cmd := exec.CommandContext(t.Context(), "node", "../../cli/testdata/oidc-provider/mcp.js")
	output, childsEnd, err := os.Pipe()
	check(t, err)
	defer childsEnd.Close()
	cmd.Stdout = childsEnd
	cmd.Stderr = t.Output()
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // it was killed
		output.Close()
	})
	if _, err := fmt.Fscanf(output, "issuer %s is ready", &issuer); err != nil {
		t.Fatalf("the provider did not start: %v", err)
	}
	return issuer
}

func TestTheSDKsSignInByTheirOwnOAuthFlow(t *testing.T) {
	t.Parallel()
	issuer := startProvider(t)
	bed := testbed.New(t, testbed.Options{Configure: func(c *server.Config) { c.LocalURL = true }})
	defer bed.Verify()
	payments := 0
	for _, c := range []struct{ sdk, who, keys string }{
		{"1", "person", "mcp_scopes: [openid, remit]"},
		{"2", "person", "mcp_scopes: [openid, remit]"},
		{"1", "person", ""},
		{"2", "person", ""},
		{"1", "robot", "mcp_scopes: [remit]"},
		{"2", "robot", "mcp_scopes: [remit]"},
	} {
		t.Run(strings.TrimSpace(fmt.Sprintf("typescript %s %s %s", c.sdk, c.who, c.keys)), func(t *testing.T) {
			bed.Install(testbed.Bundle(t,
				testbed.File("issuers.yaml", fmt.Sprintf(issuersYAML, issuer, mcpURL(bed), c.keys)),
				testbed.Replace("payer: {kind: agent}", `payer: {kind: agent, aliases: ["mcp:ann", "mcp:robot"]}`)))
			pay := call{Name: "payment_send", Arguments: object{"invoice": t.Name(), "from": "ops", "to": "acme", "cents": 4200, "idempotency_key": fmt.Sprint(payments)}}
			payments++

			client := start(t, "node", installed(t, "dist/signin.js"), c.sdk, c.who, mcpURL(bed), asJSON(t, pay), issuer)
			if c.who == "person" {
				var asked struct{ Page string }
				check(t, json.Unmarshal([]byte(client.line(t)), &asked))
				client.send(t, signInAsAnn(t, asked.Page))
			}
			// The second call meets a 401, and the client gets a new token without the person.
			for range 2 {
				said := parseReply(t, client.line(t)).Result.report(t)
				if said.IntentID == "" {
					t.Fatal("the call made no intent")
				}
				if in := bed.As("auditor").Await(said.IntentID, remitv1.State_STATE_SUCCEEDED); in.GetProposer() != "payer" {
					t.Errorf("the client acted as %s", in.GetProposer())
				}
			}
		})
	}
	bed.Paid(payments, payments)
}

var formAction = regexp.MustCompile(`<form[^>]* action="([^"]+)"`)

// signInAsAnn sends the provider's forms as a browser would. It gives the address that the provider then
// sends the browser to, and does not go there.
func signInAsAnn(t *testing.T, page string) (callback string) {
	jar, err := cookiejar.New(nil)
	check(t, err)
	browser := &http.Client{Jar: jar, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if next.URL.Host != earlier[0].URL.Host {
			callback = next.URL.String()
			return http.ErrUseLastResponse
		}
		return nil
	}}
	body := bodyOf(t, browser, http.MethodGet, page, nil)
	for _, prompt := range []string{"login", "consent"} {
		action := formAction.FindStringSubmatch(body)
		if action == nil || !strings.Contains(body, `value="`+prompt+`"`) {
			t.Fatalf("the provider has no %s form, and sends the browser to %q:\n%s", prompt, callback, body)
		}
		body = bodyOf(t, browser, http.MethodPost, html.UnescapeString(action[1]), url.Values{"prompt": {prompt}, "login": {"ann"}, "password": {"any"}})
	}
	if !strings.Contains(callback, "code=") {
		t.Fatalf("the provider sends the browser to %q", callback)
	}
	return callback
}

func bodyOf(t *testing.T, browser *http.Client, method, address string, form url.Values) string {
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form.Encode()))
	check(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := browser.Do(request)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return string(body)
}
