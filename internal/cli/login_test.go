package cli

import (
	"crypto/tls"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	idt "github.com/remit/remit/internal/tests/identitytest"
	"github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/server"
)

// person is someone at a terminal, whose company has a provider and a Remit server.
type person struct {
	*shell
	provider *idt.Provider
	bed      *testbed.Bed
}

func newPerson(t *testing.T, edits ...testbed.Edit) *person {
	sh, provider := newShell(t), idt.NewProvider(t)
	bed := testbed.New(t, testbed.Options{}, append([]testbed.Edit{testbed.File("issuers.yaml", provider.YAML(""))}, edits...)...)
	provider.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "Ann@example.com", EmailVerified: true, Groups: []string{"finance"}})
	return &person{sh.with("HOME="+sh.dir, "XDG_CONFIG_HOME="+sh.dir, "REMIT_ADDR="+bed.GRPCAddr()), provider, bed}
}

func (p *person) visit(page string, want int) {
	p.t.Helper()
	resp, err := http.Get(page)
	p.must(err)
	if resp.Body.Close(); resp.StatusCode != want {
		p.t.Fatalf("%s answered %s", page, resp.Status)
	}
}

// login plays the browser, after a stray request to the callback that must change nothing.
func (p *person) login() *process {
	p.t.Helper()
	login := p.start("login --no-browser").says("code_challenge_method=S256")
	page, err := url.Parse(regexp.MustCompile(`http://\S+`).FindString(login.output()))
	p.must(err)
	p.visit(page.Query().Get("redirect_uri")+"?code=stray&state=stray", http.StatusBadRequest)
	p.visit(page.String(), http.StatusOK)
	return login
}

func (p *person) file() string {
	p.t.Helper()
	for _, dir := range []string{p.dir, filepath.Join(p.dir, "Library", "Application Support")} {
		if files, _ := filepath.Glob(filepath.Join(dir, "remit", "logins", "*.json")); len(files) == 1 {
			return files[0]
		}
	}
	p.t.Fatal("there is not exactly one login")
	return ""
}

// expire replaces the saved token with one that the server refuses.
func (p *person) expire() {
	store := loginStore{folder: dataFolder(filepath.Dir(p.file())), name: filepath.Base(p.file())}
	saved, err := store.read()
	p.must(err)
	saved.Credential.Bearer, saved.Credential.Expires = p.provider.Token("ann@example.com", idt.Claims{"exp": 1}), time.Unix(1, 0)
	p.must(store.write(saved))
}

func TestLoginApproveAndLogout(t *testing.T) {
	p := newPerson(t)
	p.run(exitError, "whoami").says("remit login")
	p.login().exits(exitOK).says("as ann@example.com (human; in finance)").omits("eyJ")
	for path, mode := range map[string]os.FileMode{p.file(): 0o600, filepath.Dir(p.file()): 0o700} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != mode {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
	in := p.bed.As("payer").Execute(testbed.Payment("a", 60000))
	p.bed.As("approver-b").Approve(in)
	p.run(exitOK, "approve --digest", in.GetDigest(), in.GetId())
	testbed.Eventually(t, "the payment", func() bool { return len(p.bed.Bank.Payments()) == 1 })

	p.run(exitOK, "whoami --token", p.bed.Token("payer")).says("payer (agent)")
	p.run(exitError, "whoami --token=")
	p.with("REMIT_TOKEN=").run(exitError, "whoami")
	p.run(exitError, "whoami --addr", p.bed.Start().GRPCAddr()).says("remit login")

	p.run(exitOK, "logout").says("Signed out")
	if n := p.provider.Requests(idt.RevokePath); n != 1 {
		t.Errorf("%d revocations", n)
	}
	p.run(exitError, "whoami").says("remit login")
	p.run(exitOK, "logout").says("not signed in")
}

func TestALoginIsRenewedOnceAmongSeveralCommands(t *testing.T) {
	p := newPerson(t)
	p.login().exits(exitOK)
	p.expire()
	for _, command := range []*process{p.start("whoami"), p.start("whoami"), p.start("whoami")} {
		command.exits(exitOK).says("ann@example.com")
	}
	if n := p.provider.Requests(mockoidc.TokenEndpoint); n != 2 {
		t.Errorf("%d requests for a token; want one to sign in and one to renew", n)
	}
	p.expire()
	p.provider.Change(func() { p.provider.FastForward(2 * p.provider.RefreshTTL) })
	p.run(exitError, "whoami").says("could not be renewed; run `remit login` again")

	p.must(os.WriteFile(p.file(), []byte("{"), 0o600))
	p.run(exitError, "whoami").says("reading the login", "`remit login` again")
	p.run(exitOK, "logout").says("Signed out")
}

func TestAWatchOutlastsItsToken(t *testing.T) {
	p := newPerson(t)
	p.login().exits(exitOK)
	p.expire()
	p.provider.Change(func() { p.provider.AccessTTL = 6 * time.Second })
	in := p.bed.As("payer").Execute(testbed.Payment("a", 60000))
	watch := p.start("watch", in.GetId()).says("AWAITING_APPROVAL")
	renewals := p.provider.Requests(mockoidc.TokenEndpoint)
	p.provider.Change(func() { p.provider.AccessTTL = time.Hour })
	testbed.Eventually(t, "a renewal", func() bool { return watch.ended() || p.provider.Requests(mockoidc.TokenEndpoint) > renewals })
	p.bed.As("approver-a").Approve(in)
	p.bed.As("approver-b").Approve(in)
	watch.exits(exitOK).says("SUCCEEDED")
}

func TestLoginByDevice(t *testing.T) {
	p := newPerson(t, testbed.File("more.yaml", `issuers: {partner: {url: "https://partner.invalid", audience: remit, kind: human, client_id: remit}}`))
	p.run(exitUsage, "login --device").says("--issuer with one of corp, partner")
	p.run(exitUsage, "login --device --issuer crop").says(`did you mean "corp"`)
	login := p.run(exitOK, "login --device --issuer corp --json").says("/activate and type the code WXYZ-1234")
	if !json.Valid([]byte(login.stdout.String())) || login.field("principal") != "ann@example.com" {
		t.Error(login.output())
	}
	p.run(exitOK, "whoami").says("in finance")
}

func TestARefusedLoginKeepsTheOneBefore(t *testing.T) {
	p := newPerson(t)
	p.provider.QueueUser(&mockoidc.MockUser{Subject: "2", Email: "bob@example.com"})
	p.login().exits(exitOK)
	p.login().exits(exitError).says("not verified")
	p.run(exitOK, "whoami").says("ann@example.com")
	p.bed.Install(testbed.Bundle(t))
	p.run(exitError, "login --no-browser").says("no issuer with a client_id")
}

func TestALoginDoesNotReplaceAWorkloadsCertificate(t *testing.T) {
	const id = "spiffe://example.org/payer"
	p, ca := newPerson(t, testbed.Replace("payer: {kind: agent}", "payer: {kind: agent, aliases: ['"+id+"']}")), idt.NewCA(t)
	own, workload := ca.Issue(time.Hour), ca.Issue(time.Hour, id)
	secure := p.bed.Start(func(c *server.Config) {
		var err error
		c.TLS, err = serverTLS{cert: own.File, key: own.KeyFile, clientCA: ca.File}.config(c.Log)
		p.must(err)
	})
	p.shell = p.with("REMIT_ADDR="+secure.GRPCAddr(), "REMIT_CA="+ca.File)
	p.login().exits(exitOK)
	p.run(exitOK, "whoami").says("ann@example.com")
	p.run(exitOK, "whoami --client-cert", workload.File, "--client-key", workload.KeyFile).says("payer (agent)")
}

func TestReplacedClientAuthoritiesAreNoticed(t *testing.T) {
	t.Parallel()
	first, second := idt.NewCA(t), idt.NewCA(t)
	own := first.Issue(time.Hour)
	var config *tls.Config
	// The bubble's clock is years behind, so the files are due to be read again at the first handshake.
	synctest.Test(t, func(t *testing.T) {
		var err error
		if config, err = (serverTLS{cert: own.File, key: own.KeyFile, clientCA: first.File, requireClientCert: true}).config(slog.New(slog.DiscardHandler)); err != nil {
			t.Fatal(err)
		}
	})
	if err := os.Rename(second.File, first.File); err != nil {
		t.Fatal(err)
	}
	web := httptest.NewUnstartedServer(http.NotFoundHandler())
	web.TLS, web.EnableHTTP2, web.Config.ErrorLog = config, true, slog.NewLogLogger(slog.DiscardHandler, 0)
	web.StartTLS()
	defer web.Close()
	for signer, accepted := range map[*idt.CA]bool{first: false, second: true} {
		transport := &http.Transport{TLSClientConfig: first.Client(signer.Issue(time.Hour)), ForceAttemptHTTP2: true}
		resp, err := (&http.Client{Transport: transport}).Get(web.URL)
		if err == nil {
			resp.Body.Close()
		}
		if (err == nil) != accepted || accepted && resp.ProtoMajor != 2 {
			t.Errorf("accepted should be %v: %v, %v", accepted, resp, err)
		}
	}
}
