//go:build integration

package cli

import (
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/server"
)

// company has the real oidc-provider, a Remit server that trusts it, and Ann at a terminal and in a browser.
type company struct {
	person
	issuer  string
	browser *http.Client
}

func newCompany(t *testing.T, flags ...string) *company {
	sh := newShell(t)
	node := sh.prepare("")
	node.cmd = exec.Command("node", append([]string{"testdata/oidc-provider/provider.js"}, flags...)...)
	node.cmd.Stdout = &node.stdout
	node.cmd.Stderr = &node.stderr
	node.start().says("is ready")
	issuer := regexp.MustCompile(`issuer (\S+) is ready`).FindStringSubmatch(node.output())[1]
	bed := testbed.New(t, testbed.Options{Configure: func(c *server.Config) { c.LocalURL = true }}, testbed.File("issuers.yaml", strings.ReplaceAll(`issuers:
  corp: {url: URL, audience: remit, kind: human, subject: email, groups: groups, client_id: remit, require: {tenant: 65}}
  api: {url: URL, audience: "https://remit.example", kind: service, client_id: remit, require: {client_id: robot}}`, "URL", issuer)))
	jar, err := cookiejar.New(nil)
	sh.must(err)
	sh = sh.with("HOME="+sh.dir, "XDG_CONFIG_HOME="+sh.dir, "REMIT_ADDR="+bed.GRPCAddr())
	return &company{person: person{shell: sh, bed: bed}, issuer: issuer, browser: &http.Client{Jar: jar}}
}

// webPage is where a request's redirects ended.
type webPage struct {
	at   *url.URL
	body string
}

func (c *company) load(resp *http.Response, err error) webPage {
	c.t.Helper()
	c.must(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	c.must(err)
	return webPage{at: resp.Request.URL, body: string(body)}
}

var (
	formAction  = regexp.MustCompile(`<form[^>]* action="([^"]+)"`)
	hiddenInput = regexp.MustCompile(`<input type="hidden" name="([^"]+)" value="([^"]*)"`)
)

// atProvider opens an address and sends each of the provider's forms as Ann, until there are no more.
func (c *company) atProvider(address, userCode string) webPage {
	c.t.Helper()
	page := c.load(c.browser.Get(address))
	for range 6 {
		action := formAction.FindStringSubmatch(page.body)
		if action == nil || "http://"+page.at.Host != c.issuer {
			return page
		}
		fields := url.Values{"login": {"ann"}, "password": {"any"}, "user_code": {userCode}}
		for _, input := range hiddenInput.FindAllStringSubmatch(page.body, -1) {
			fields.Set(input[1], html.UnescapeString(input[2]))
		}
		target, err := page.at.Parse(html.UnescapeString(action[1]))
		c.must(err)
		page = c.load(c.browser.PostForm(target.String(), fields))
	}
	c.t.Fatalf("the provider keeps asking: %s", page.body)
	return page
}

func (c *company) signIn(issuer string) *process {
	c.t.Helper()
	login := c.start("login --no-browser --issuer", issuer).says("code_challenge_method=S256")
	c.atProvider(regexp.MustCompile(`http://\S+`).FindString(login.output()), "")
	return login
}

func (c *company) refreshToken() string {
	c.t.Helper()
	saved, err := loginStore{folder: dataFolder(filepath.Dir(c.file())), name: filepath.Base(c.file())}.read()
	c.must(err)
	return saved.Credential.Refresh
}

// renews runs a command, which must trade the refresh token for another.
func (c *company) renews() {
	c.t.Helper()
	before := c.refreshToken()
	c.run(exitOK, "whoami").says("ann@example.com (human; in finance)")
	if before == "" || before == c.refreshToken() {
		c.t.Fatalf("the login was not renewed; its refresh token was %q", before)
	}
}

func (c *company) askForToken(form url.Values) string {
	return c.load(http.PostForm(c.issuer+"/token", form)).body
}

func TestLoginRenewalAndLogoutAtARealProvider(t *testing.T) {
	c := newCompany(t)
	c.signIn("corp").exits(exitOK).says("as ann@example.com (human; in finance)")
	c.renews()
	// The provider ends the whole sign-in if a refresh token comes twice.
	for _, command := range []*process{c.start("whoami"), c.start("whoami"), c.start("whoami")} {
		command.exits(exitOK)
	}
	c.renews()

	in := c.bed.As("payer").Execute(testbed.Payment("a", 60000))
	c.bed.As("approver-b").Approve(in)
	c.run(exitOK, "approve --digest", in.GetDigest(), in.GetId())
	testbed.Eventually(t, "the payment", func() bool { return len(c.bed.Bank.Payments()) == 1 })

	refresh := c.refreshToken()
	c.run(exitOK, "logout").says("Signed out").omits("Note")
	c.run(exitError, "whoami").says("remit login")
	if reply := c.askForToken(url.Values{"grant_type": {"refresh_token"}, "client_id": {"remit"}, "refresh_token": {refresh}}); !strings.Contains(reply, "invalid_grant") {
		t.Errorf("the refresh token outlived the logout: %s", reply)
	}
	c.signIn("corp").exits(exitOK)
	c.renews()
}

func TestSomeoneWhomARealProviderRemovedIsNotRenewed(t *testing.T) {
	c := newCompany(t)
	c.signIn("corp").exits(exitOK)
	remove, err := http.NewRequest(http.MethodDelete, c.issuer+"/people/ann", nil)
	c.must(err)
	c.load(http.DefaultClient.Do(remove))
	store := loginStore{folder: dataFolder(filepath.Dir(c.file())), name: filepath.Base(c.file())}
	saved, err := store.read()
	c.must(err)
	// This spares the wait for the token's end.
	saved.Credential.Expires = saved.Credential.Expires.AddDate(0, 0, -1)
	c.must(store.write(saved))
	c.run(exitError, "whoami").says("could not be renewed", "invalid_grant")
	c.run(exitOK, "logout").says("Signed out")
}

func TestTheDeviceFlowAtARealProviderThatCannotRevoke(t *testing.T) {
	c := newCompany(t, "--no-revocation")
	login := c.start("login --device --issuer corp").says("type the code")
	asked := regexp.MustCompile(`Visit (\S+) and type the code (\S+)`).FindStringSubmatch(login.output())
	c.atProvider(asked[1], asked[2])
	login.exits(exitOK)
	c.renews()
	c.run(exitOK, "logout").says("Signed out", "refresh token was not revoked")
}

func TestAccessTokensOfARealProvider(t *testing.T) {
	c := newCompany(t)
	var reply struct {
		Token string `json:"access_token"`
	}
	c.must(json.Unmarshal([]byte(c.askForToken(url.Values{
		"grant_type": {"client_credentials"}, "client_id": {"robot"}, "client_secret": {"robot-secret"}, "resource": {"https://remit.example"},
	})), &reply))
	c.run(exitOK, "whoami --token", reply.Token).says("robot (service)")
	// A person's access token is opaque.
	c.signIn("api").exits(exitError).says("set the issuer's audience to its client_id")
}

func TestTheConsoleAtARealProvider(t *testing.T) {
	c := newCompany(t)
	console := c.bed.PublicURL()
	in := c.bed.As("payer").Execute(testbed.Payment("a", 60000))
	page := c.atProvider(console+"/signin/with/corp?next=/intents/"+in.GetId(), "")
	if !strings.Contains(page.body, "Your decision") {
		t.Fatalf("signing in ended at %s: %s", page.at, page.body)
	}
	// Whoever has copied the cookie can use it only for as long as it is renewed.
	withCopy := func(cookies []*http.Cookie) (renewed bool) {
		request, err := http.NewRequest(http.MethodGet, console, nil)
		c.must(err)
		for _, cookie := range cookies {
			request.AddCookie(cookie)
		}
		resp, err := http.DefaultTransport.RoundTrip(request)
		c.load(resp, err)
		return len(resp.Cookies()) > 0
	}
	first := c.browser.Jar.Cookies(page.at)
	if !withCopy(first) {
		t.Error("the session was not renewed")
	}
	if page := c.load(c.browser.PostForm(page.at.String()+"/approve", url.Values{"digest": {in.GetDigest()}})); !strings.Contains(page.body, "You have approved this") {
		t.Errorf("approving: %s", page.body)
	}

	last := c.browser.Jar.Cookies(page.at)
	c.load(c.browser.PostForm(console+"/signout", nil))
	if page := c.load(c.browser.Get(console)); page.at.Path != "/signin" {
		t.Errorf("after signing out, the console shows %s", page.at)
	}
	if withCopy(last) {
		t.Error("a copy of the cookie is still renewed")
	}
}
