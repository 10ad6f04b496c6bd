//go:build integration

package mailpit_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/remit/remit/internal/tests/conntest"
	"github.com/remit/remit/internal/tests/lossy"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	v1 "github.com/remit/remit/proto/remit/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	send     = "mailpit.SendMessageParams"
	sendPath = "/api/v1/send"
)

// mailpit is a real one on loopback. Remit reaches it through the proxy; tests go round that.
type mailpit struct {
	url   string
	proxy *lossy.Proxy
	env   map[string]string
}

func start(t *testing.T) mailpit {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	conntest.Must(t, err)
	m := mailpit{url: "http://" + listener.Addr().String()}
	m.proxy = lossy.Start(t, m.url)
	m.env = map[string]string{"MAILPIT_URL": m.proxy.URL}
	server := exec.Command("mailpit", "--listen", listener.Addr().String(), "--smtp", "127.0.0.1:0",
		"--disable-version-check", "--database", filepath.Join(t.TempDir(), "mail.db"))
	listener.Close()
	if err := server.Start(); err != nil {
		t.Fatalf("%v; `.ci/run install` installs it", err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	tb.Eventually(t, "Mailpit to start", func() bool {
		response, err := http.Get(m.url + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return m
}

// holdsOneMail judges by Mailpit's own count.
func (m mailpit) holdsOneMail(t *testing.T) {
	t.Helper()
	response, err := http.Get(m.url + "/api/v1/messages")
	conntest.Must(t, err)
	defer response.Body.Close()
	var mailbox struct{ Total int }
	conntest.Must(t, json.NewDecoder(response.Body).Decode(&mailbox))
	if sent := m.proxy.Seen("POST", sendPath); mailbox.Total != 1 || sent != 1 {
		t.Errorf("%d mails from %d requests", mailbox.Total, sent)
	}
}

func mailTo(address string) string {
	return fmt.Sprintf(`{"body":{"From":{"Email":"desk@example.com"},"To":[{"Email":%q}],"Subject":"Your réfund","Text":"It is on its way."}}`, address)
}

func TestAFreshDraftSendsOnceAndLeavesALostReplyOpen(t *testing.T) {
	m := start(t)
	dir, draft := tb.Draft(t, m.url+"/api/v1/swagger.json", "*")
	if len(draft.LeftOut) > 0 {
		t.Errorf("left out %q", draft.LeftOut)
	}
	bed := tb.Serve(t, dir, m.env)
	m.proxy.LoseReply("POST", sendPath, nil)
	id := bed.Approved(send, mailTo("ana@example.com"))
	in := bed.As("agent").ExecuteID(id, tb.Patience)
	tb.Is(t, in, v1.State_STATE_ESCALATED)
	m.holdsOneMail(t)
}

func TestTheExampleFindsItsMailAfterALostReply(t *testing.T) {
	m := start(t)
	bed := tb.Serve(t, ".", m.env)
	agent := bed.As("agent")
	tb.Is(t, agent.Propose(tb.Asking(send, "outside", mailTo("ana@example.org"))), v1.State_STATE_DENIED)
	m.proxy.LoseReply("POST", sendPath, nil)
	id := bed.Approved(send, mailTo("Ana@example.com"))
	tb.Is(t, agent.ExecuteID(id, tb.Patience), v1.State_STATE_SUCCEEDED)
	if !slices.ContainsFunc(agent.Receipts(id), func(r *v1.Receipt) bool { return r.GetOutcome() == "unknown" }) {
		t.Error("no reply was lost")
	}
	m.holdsOneMail(t)
	bed.Drill(send, mailTo("drill@example.com"))
}
