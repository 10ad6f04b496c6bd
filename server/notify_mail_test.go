package server_test

import (
	"bytes"
	"log/slog"
	"net"
	"net/mail"
	"net/textproto"
	"slices"
	"strings"
	"sync"
	"testing"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

// scriptedMail is a mail server that refuses what a test tells it to. It offers LOGIN, and no STARTTLS.
type scriptedMail struct {
	address string

	mu sync.Mutex
	// refuse gives the answer to a line, or nothing for the usual one.
	refuse func(line string) string
	lines  []string
	taken  []takenMail
}

type takenMail struct {
	recipients []string
	header     mail.Header
}

func newScriptedMail(t *testing.T, refuse func(line string) string) *scriptedMail {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	s := &scriptedMail{address: listener.Addr().String(), refuse: refuse}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(textproto.NewConn(conn))
		}
	}()
	return s
}

func (s *scriptedMail) serve(conn *textproto.Conn) {
	defer conn.Close()
	var recipients []string
	for answer := "220 ready"; conn.PrintfLine("%s", answer) == nil; {
		line, err := conn.ReadLine()
		if err != nil {
			return
		}
		previous := answer
		s.mu.Lock()
		s.lines = append(s.lines, line)
		answer = s.refuse(line)
		s.mu.Unlock()
		switch {
		case answer != "":
		case strings.HasPrefix(line, "EHLO"):
			answer = "250-hello\r\n250 AUTH LOGIN"
		case line == "AUTH LOGIN":
			answer = "334 VXNlcm5hbWU6"
		case previous == "334 VXNlcm5hbWU6":
			answer = "334 UGFzc3dvcmQ6"
		case previous == "334 UGFzc3dvcmQ6":
			answer = "235 welcome"
		case strings.HasPrefix(line, "RCPT TO:"):
			recipients = append(recipients, strings.TrimPrefix(line, "RCPT TO:"))
			answer = "250 ok"
		case line == "DATA":
			answer = s.take(conn, recipients)
		default:
			answer = "250 ok"
		}
	}
}

func (s *scriptedMail) take(conn *textproto.Conn, recipients []string) string {
	_ = conn.PrintfLine("354 go on")
	content, _ := conn.ReadDotBytes()
	message, err := mail.ReadMessage(bytes.NewReader(content))
	if err != nil {
		return "554 unreadable"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken = append(s.taken, takenMail{recipients, message.Header})
	return "250 taken"
}

// seen gives the lines that begin with a prefix, and the mails that were taken.
func (s *scriptedMail) seen(prefix string) (lines int, taken []takenMail) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, line := range s.lines {
		if strings.HasPrefix(line, prefix) {
			lines++
		}
	}
	return lines, slices.Clone(s.taken)
}

func (s *scriptedMail) await(t *testing.T, count int) (taken []takenMail) {
	t.Helper()
	tb.Eventually(t, "mail", func() bool {
		_, taken = s.seen("")
		return len(taken) >= count
	})
	return taken
}

// mailHook mails each wait for approval. keys are further ones of the target.
func mailHook(address, keys, to string) tb.Edit {
	return tb.File("mail.yaml", `
targets:
  mail: {smtp: {address: "`+address+`", from: "Remit <remit@example.com>", `+keys+`}}
notify:
  asked: {target: mail, states: [awaiting_approval], to: '`+to+`'}`)
}

// sharedLog can be read while a replica writes to it.
type sharedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *sharedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *sharedLog) has(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), text)
}

func (l *sharedLog) options() tb.Options {
	return tb.Options{Configure: func(c *server.Config) { c.Log = slog.New(slog.NewTextHandler(l, nil)) }}
}

func TestEachRecipientOfAMailHasItsOwnFate(t *testing.T) {
	t.Parallel()
	deferred := false
	relay := newScriptedMail(t, func(line string) string {
		switch {
		case strings.Contains(line, "gone@"):
			return "550 no such user"
		case strings.Contains(line, "slow@") && !deferred:
			deferred = true
			return "451 try later"
		}
		return ""
	})
	bed := tb.New(t, public, payeeField,
		mailHook(relay.address, "", `["gone@example.com", "slow@example.com", "ok@example.com", "OK@example.com", event.data.fields.payee]`))
	bed.As("payer").Execute(withParam(tb.Payment("a", 60000), "to", "a@example.com, b@example.com"))
	relay.await(t, 2)
	awaitNotifying(t, bed, nothingToDeliver)
	refused, taken := relay.seen("RCPT TO:<gone@")
	if refused != 1 || len(taken) != 2 ||
		!slices.Equal(taken[0].recipients, []string{"<ok@example.com>"}) || !slices.Equal(taken[1].recipients, []string{"<slow@example.com>"}) {
		t.Fatalf("after %d refusals, the server took %v", refused, taken)
	}
	if id := taken[0].header.Get("Message-ID"); !strings.HasPrefix(id, "<msg_") || id != taken[1].header.Get("Message-ID") {
		t.Errorf("the server took %v", taken)
	}
	awaitNotifyBreak(t, bed, "a mail was refused for good; naming a recipient: the mail server answered 550")
	awaitNotifyBreak(t, bed, "to: it is not a mail address")
}

func TestMailWaitsForAMendedPasswordAndNeverLogsIt(t *testing.T) {
	t.Parallel()
	const wrong, encoded = "wrong-password", "d3JvbmctcGFzc3dvcmQ="
	relay := newScriptedMail(t, func(line string) string {
		if line == encoded {
			return "535 " + wrong + " or " + encoded + " will not do"
		}
		return ""
	})
	var log sharedLog
	bed := tb.New(t, log.options(), mailHook(relay.address, `username: remit, password: "${MAIL_PASSWORD}"`, `"a@example.com"`))
	bed.Env.Store("MAIL_PASSWORD", wrong)
	decided := bed.As("payer").Execute(tb.Payment("decided", 60000))
	bed.As("payer").Execute(tb.Payment("waiting", 70000))
	awaitNotifyBreak(t, bed, "the mail server answered 535")
	must(bed.As("approver-a").Intents.Reject(t.Context(), &remitv1.RejectRequest{IntentId: decided.GetId(), Note: "no"}))
	awaitNotifying(t, bed, "count(*) = 1 AND bool_and(intent_id <> '"+decided.GetId()+"') IS TRUE FROM notifications")
	bed.Env.Store("MAIL_PASSWORD", "right-password")
	if taken := relay.await(t, 1); len(taken) != 1 || !strings.Contains(taken[0].header.Get("Subject"), "EUR 700.00") {
		t.Errorf("the server took %v", taken)
	}
	if log.has(wrong) || log.has(encoded) || !log.has("will not do") {
		t.Error("the log has the password, or lacks the server's words")
	}
}

func TestNothingIsSentToAServerThatLacksStartTLS(t *testing.T) {
	t.Parallel()
	relay := newScriptedMail(t, func(string) string { return "" })
	var log sharedLog
	bed := tb.New(t, log.options(), mailHook(relay.address, `encryption: starttls, username: remit, password: "${BANK_TOKEN}"`, `"a@example.com"`))
	bed.As("payer").Execute(tb.Payment("a", 60000))
	tb.Eventually(t, "the cause in the log", func() bool { return log.has("does not offer STARTTLS") })
	if signIns, taken := relay.seen("AUTH"); signIns > 0 || len(taken) > 0 {
		t.Errorf("after %d sign-ins, the server took %v", signIns, taken)
	}
}

func TestMailForNobodyWaitsForAMendedBundle(t *testing.T) {
	t.Parallel()
	relay := newScriptedMail(t, func(string) string { return "" })
	byGroup := mailHook(relay.address, "", `[a | some group in event.data.groups; some a in data.mail[group]]`)
	bed := tb.New(t, public, byGroup, tb.File("data/mail.yaml", "legal: [l@example.com]"))
	bed.As("payer").Execute(tb.Payment("a", 60000))
	awaitNotifyBreak(t, bed, "a list with anyone in it")
	bed.Install(tb.Bundle(t, byGroup, tb.File("data/mail.yaml", "finance: [f@example.com]")))
	if taken := relay.await(t, 1); !slices.Equal(taken[0].recipients, []string{"<f@example.com>"}) {
		t.Errorf("the server took %v", taken)
	}
}
