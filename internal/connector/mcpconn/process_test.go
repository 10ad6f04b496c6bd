package mcpconn_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/tests/conntest"
)

func TestWhatIsNotAMessageIsSkipped(t *testing.T) {
	t.Parallel()
	c, pid := scripted(t, "")
	const wrong = `{"jsonrpc":"2.0","id":<ID>,"result":{"content":[],"isError":true}}`
	for name, s := range map[string]script{
		"a banner":                {Print: "saving...\n\n" + done + "\n"},
		"JSON logs":               {Print: `{"id":<ID>,"result":"ok"}` + "\n[1]\n42\nnull\n" + done + "\n"},
		"a message within a log":  {Print: `{"level":"debug","sent":` + wrong + "}\n" + done + "\n"},
		"another's response":      {Print: `upstream: {"jsonrpc":"2.0","id":3,"error":{"code":1,"message":"no"}}` + "\n" + done + "\n"},
		"a BOM and CRLF":          {Print: "\uFEFF" + done + "\r\n"},
		"colours":                 {Print: "\x1b[31mslow\n\x1b[0m" + done + "\x1b[0m\n"},
		"no newline":              {Print: `saving {"a": "b` + done + "\n"},
		"a JSON log, no newline":  {Print: `{"level":"info"}` + done + `{"level":"info"}` + "\n"},
		"braces within strings":   {Print: "x{" + strings.Replace(done, `[]`, `[{"type":"text","text":"\\\"}{{ \\"}]`, 1) + "\n"},
		"a batch":                 {Print: `[{"jsonrpc":"2.0","method":"notifications/other"},` + done + "]\n"},
		"an indented log":         {Print: "{\n  a: 1\n}\n{\n" + done + "\n"},
		"an indented message":     {Print: "{\n  " + strings.ReplaceAll(done[1:len(done)-1], ",", ",\n  ") + "\n}\n"},
		"a long line":             {Print: "<FILL>\n" + done + "\n", Unit: "x", Times: 17 << 20},
		"a long line, no newline": {Print: "{<FILL>" + done + "\n", Unit: "x", Times: 17 << 20},
		"a request for sampling":  {Print: `{"jsonrpc":"2.0","id":0,"method":"sampling/createMessage"}` + "\n" + done + "\n"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		reply := c.Send(ctx, connector.Envelope{}, s.request())
		cancel()
		if reply.Outcome != intent.OutcomeSucceeded || !strings.Contains(string(reply.Body), fmt.Sprint(pid)) {
			t.Errorf("%s: %s (%s) %s", name, reply.Outcome, reply.Message, reply.Body)
		}
	}
}

func TestAReplyPastItsLimitFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	c, pid := scripted(t, "")
	const text = `"result":{"content":[{"type":"text","text":"<FILL>"}]}`
	large := script{Print: `{"jsonrpc":"2.0","id":<ID>,` + text + "}\n", Unit: "x", Times: 9 << 20}
	reply := c.Send(t.Context(), connector.Envelope{}, large.request())
	if reply.Outcome != intent.OutcomeSucceeded || len(reply.Body) < large.Times {
		t.Errorf("9 MiB of text: %s, %d bytes", reply.Message, len(reply.Body))
	}
	if _, err := c.Read(t.Context(), connector.Envelope{}, large.request()); err == nil || !strings.Contains(err.Error(), "larger than 4 MiB") {
		t.Errorf("as a readback: %v", err)
	}
	for words, s := range map[string]script{
		"larger than 16 MiB": {Print: large.Print, Unit: "x", Times: 17 << 20},
		"than 16 MiB":        {Print: `{` + text + `,"jsonrpc":"2.0","id":<ID>}` + "\n", Unit: "x", Times: 17 << 20},
		"too many parts":     {Print: `{"jsonrpc":"2.0","id":<ID>,"result":{"content":[<FILL>{}]}}` + "\n", Unit: "{},", Times: 3 << 19},
	} {
		conntest.Expect(t, c.Send(t.Context(), connector.Envelope{}, s.request()), intent.OutcomeUnknown, words)
	}
	if got := ask(t, c, connector.Envelope{}); got != (books{pid, 7}) {
		t.Errorf("afterwards: %+v, at first process %d", got, pid)
	}
}

func sendBriefly(t *testing.T, c connector.Connector, s script) connector.Reply {
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	return c.Send(ctx, connector.Envelope{}, s.request())
}

func TestAHungProcessIsReplacedAndASlowOneIsNot(t *testing.T) {
	t.Parallel()
	for _, hangs := range []bool{true, false} {
		t.Run(fmt.Sprint("hangs ", hangs), func(t *testing.T) {
			t.Parallel()
			c, pid := scripted(t, "")
			file := filepath.Join(t.TempDir(), "go-on")
			conntest.Expect(t, sendBriefly(t, c, script{Print: done + "\n", Await: file}), intent.OutcomeUnknown, "timed out")
			held := sendBriefly(t, c, script{Print: done + "\n"})
			conntest.Expect(t, held, intent.OutcomeRetry, "stopped answering")
			if !held.Busy {
				t.Error("the wait used up an attempt")
			}
			if !hangs {
				conntest.Must(t, os.WriteFile(file, nil, 0o600))
			}
			got := ask(t, c, connector.Envelope{})
			if hangs && (got.PID == pid || got.Calls != 1 || syscall.Kill(pid, 0) == nil) {
				t.Errorf("got %+v, and process %d was to be gone", got, pid)
			}
			if !hangs && got != (books{pid, 3}) {
				t.Errorf("got %+v, want the third call of process %d", got, pid)
			}
		})
	}
}

func TestHalfACallToAProcessThatReadsNothingDidNotAct(t *testing.T) {
	t.Parallel()
	c, pid := scripted(t, "")
	conntest.Must(t, syscall.Kill(pid, syscall.SIGSTOP))
	conntest.Expect(t, sendBriefly(t, c, script{Print: done + "\n", Padding: strings.Repeat("x", 256<<10)}), intent.OutcomeRetry, "not sent")
	if got := ask(t, c, connector.Envelope{}); got.PID == pid || got.Calls != 1 {
		t.Errorf("got %+v after process %d", got, pid)
	}
	for syscall.Kill(pid, 0) == nil {
		time.Sleep(50 * time.Millisecond)
	}
}

func TestEachPrincipalHasAProcessOfItsOwn(t *testing.T) {
	t.Parallel()
	c, own := scripted(t, mcpconn.SessionPerPrincipal)
	ann := ask(t, c, connector.Envelope{Principal: "ann"})
	bob := ask(t, c, connector.Envelope{Principal: "bob"})
	again := ask(t, c, connector.Envelope{Principal: "ann"})
	if ann.PID == bob.PID || ann.PID == own || bob.Calls != 1 || again != (books{ann.PID, 2}) {
		t.Errorf("ann %+v, bob %+v, ann %+v", ann, bob, again)
	}
}

func TestNoticesReachOnlyWhomTheyBelongTo(t *testing.T) {
	t.Parallel()
	progress := func(token, message string) string {
		return `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":` + token + `,"progress":1,"message":"` + message + `"}}` + "\n"
	}
	const log = `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"hello"}}` + "\n"
	s := script{Print: progress("<ID>", secret) + progress("7", "another's") + progress("<ID>", "<FILL>") + log + done + "\n", Unit: "x", Times: 9 << 10}
	const own = `progress {"message":"[redacted]","progress":1}`
	for session, want := range map[string][]string{"": {own}, mcpconn.SessionPerPrincipal: {own, `log {"data":"hello","level":"info"}`}} {
		c, _ := scripted(t, session)
		var got []string
		env := connector.Envelope{Notify: func(n connector.Notice) { got = append(got, n.Kind+" "+string(n.Params)) }}
		conntest.Expect(t, c.Send(t.Context(), env, s.request()), intent.OutcomeSucceeded, "")
		if !slices.Equal(got, want) {
			t.Errorf("with session %q: %q", session, got)
		}
	}
}
