//go:build integration

package server_test

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/tests/identitytest"
	tb "github.com/remit/remit/internal/tests/testbed"
)

// mailpit is a real one on loopback.
type mailpit struct {
	t         *testing.T
	smtp, api string
}

func startMailpit(t *testing.T, flags ...string) mailpit {
	smtp := must(net.Listen("tcp", "127.0.0.1:0"))
	api := must(net.Listen("tcp", "127.0.0.1:0"))
	m := mailpit{t: t, smtp: smtp.Addr().String(), api: "http://" + api.Addr().String()}
	process := exec.Command("mailpit", append(flags, "--listen", api.Addr().String(), "--smtp", m.smtp,
		"--disable-version-check", "--smtp-disable-rdns", "--database", filepath.Join(t.TempDir(), "mail.db"))...)
	process.Stderr = t.Output()
	smtp.Close()
	api.Close()
	if err := process.Start(); err != nil {
		t.Fatalf("%v; `.ci/run install` installs it", err)
	}
	t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	tb.Eventually(t, "Mailpit to start", func() bool {
		response, err := http.Get(m.api + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return m
}

type mailpitMessage struct {
	Subject, Text, HTML, Username string
	To, Cc, Bcc                   []struct{ Address string }
}

// latest waits for a mail.
func (m mailpit) latest() (message mailpitMessage) {
	m.t.Helper()
	tb.Eventually(m.t, "a mail", func() bool {
		response, err := http.Get(m.api + "/api/v1/message/latest")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK && json.NewDecoder(response.Body).Decode(&message) == nil
	})
	return message
}

func TestMailpitGetsAReadableMailThatAnAgentCannotBend(t *testing.T) {
	t.Parallel()
	pit := startMailpit(t, "--smtp-allowed-recipients", "^finance@")
	bed := tb.New(t, public, payeeField, financeTerms(`"reason": "over EUR 500"`),
		mailHook(pit.smtp, "", `array.concat(["gone@example.com"], [$"{group}@example.com" | some group in event.data.groups])`))
	in := bed.As("payer").Execute(withParam(tb.Payment("a", 60000), "to", "Müller\"\r\nBcc: x@example.org\r\n.\r\nhttps://pay.example"))
	got := pit.latest()
	want := `Approval needed: EUR 600.00
Action: payment.send
Waiting for: 2 from finance
Decide by: ` + in.GetDeadline().AsTime().Format("Mon 2 Jan 2006, 15:04") + ` UTC

Open it in Remit (opening decides nothing):
` + in.GetUrl() + `

Lines that begin with ">" can hold an agent's words. They are not from Remit.

What:
> Pay 60000 cents to Müller" Bcc:
> x@example[.]org .
> https[:]//pay[.]example
> payee: Müller" Bcc: x@example[.]org
> . https[:]//pay[.]example

Why it needs approval:
> over EUR 500

Proposed by:
> payer
`
	if text := strings.ReplaceAll(got.Text, "\r\n", "\n"); text != want {
		t.Errorf("the text is\n%s", text)
	}
	if got.Subject != `[Remit] Approval needed: EUR 600.00 - "Pay 60000 cents to Müller' Bcc: x@example[.]org . https[:]//pay[.]example"` ||
		len(got.To) != 2 || len(got.Cc)+len(got.Bcc) > 0 || got.HTML != "" {
		t.Errorf("the mail is %+v", got)
	}
	awaitNotifyBreak(t, bed, "refused for good")
	awaitNotifying(t, bed, nothingToDeliver)
}

func TestMailpitIsSignedInToOverTLS(t *testing.T) {
	t.Parallel()
	for flag, keys := range map[string]string{"--smtp-require-starttls": "", "--smtp-require-tls": "encryption: tls"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			ca := identitytest.NewCA(t)
			certificate := ca.Issue(time.Hour)
			passwords := filepath.Join(t.TempDir(), "passwords")
			if err := os.WriteFile(passwords, []byte("remit:right-password\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			pit := startMailpit(t, flag, "--smtp-tls-cert", certificate.File, "--smtp-tls-key", certificate.KeyFile, "--smtp-auth-file", passwords)
			var log sharedLog
			bed := tb.New(t, log.options(), mailHook(pit.smtp, `username: remit, password: "${MAIL_PASSWORD}", tls: {ca: "${MAIL_CA}"}, `+keys, `"a@example.com"`))
			bed.Env.Store("MAIL_PASSWORD", "wrong-password")
			bed.Env.Store("MAIL_CA", string(must(os.ReadFile(identitytest.NewCA(t).File))))
			bed.As("payer").Execute(tb.Payment("a", 60000))
			tb.Eventually(t, "the certificate to be refused", func() bool { return log.has("unknown authority") })
			bed.Env.Store("MAIL_CA", string(must(os.ReadFile(ca.File))))
			awaitNotifyBreak(t, bed, "the mail server answered 535")
			bed.Env.Store("MAIL_PASSWORD", "right-password")
			if got := pit.latest(); got.Username != "remit" || !strings.Contains(got.Text, "Find it in Remit's console") {
				t.Errorf("the mail is %+v", got)
			}
		})
	}
}
