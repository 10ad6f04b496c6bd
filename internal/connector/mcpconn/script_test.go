package mcpconn_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/tests/conntest"
)

// With this argument, the test binary is a server that takes one request at a time, and does as its arguments say.
const beScript = "be-script"

// patience stands in for the ten seconds that a silent process gets.
const patience = 4 * time.Second

// script is the arguments of the tool "run". In Print, <ID> is the request's id, <PID> the process's, <CALLS>
// the number of calls so far, and <FILL> is Unit repeated Times.
type script struct {
	Print, Unit string
	Times       int
	// Await is a file that must exist before the server goes on.
	Await   string
	Padding string
}

const done = `{"jsonrpc":"2.0","id":<ID>,"result":{"content":[],"structuredContent":{"pid":<PID>,"calls":<CALLS>}}}`

func runScript() {
	fmt.Print("\uFEFFNotes server 1.0 is up\r\n{\"level\":\"info\",\"id\":1}\n\x1b[32mready {\x1b[0m")
	input := bufio.NewScanner(os.Stdin)
	input.Buffer(nil, 8<<20)
	calls := 0
	for input.Scan() {
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct{ Arguments script }
		}
		if json.Unmarshal(input.Bytes(), &m) != nil || m.ID == nil || m.Method == "" {
			continue
		}
		s := m.Params.Arguments
		switch m.Method {
		case "initialize":
			fmt.Println("received:", input.Text())
			s.Print = `{"jsonrpc":"2.0","id":<ID>,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}}` + "\n"
		case "tools/list":
			s.Print = `{"jsonrpc":"2.0","id":<ID>,"result":{"tools":[{"name":"run","inputSchema":{"type":"object"}}]}}` + "\n"
		case "tools/call":
			calls++
		default:
			s.Print = `{"jsonrpc":"2.0","id":<ID>,"error":{"code":-32601,"message":"no"}}` + "\n"
		}
		for _, err := os.Stat(s.Await); s.Await != "" && err != nil; _, err = os.Stat(s.Await) {
			time.Sleep(10 * time.Millisecond)
		}
		words := strings.NewReplacer("<ID>", string(m.ID), "<PID>", fmt.Sprint(os.Getpid()), "<CALLS>", fmt.Sprint(calls), "<FILL>", strings.Repeat(s.Unit, s.Times))
		fmt.Print(words.Replace(s.Print))
	}
}

func (s script) request() connector.Request {
	arguments, _ := json.Marshal(s)
	return &mcpconn.Request{Tool: "run", Arguments: string(arguments)}
}

// scripted gives a connector whose process has started, and that process's id.
func scripted(t *testing.T, session string) (connector.Connector, int) {
	self, err := os.Executable()
	conntest.Must(t, err)
	target := mcpconn.Target{Command: []string{self, beScript}, Env: map[string]string{"TOKEN": "${TOKEN}"}, Session: session}
	secrets := conntest.Env(map[string]string{"TOKEN": secret})
	secrets.Commands = []string{"TOKEN= " + self + " " + beScript}
	c := connector.Target{Kind: &target}.Connect(secrets)
	t.Cleanup(c.Close)
	return c, ask(t, c, connector.Envelope{}).PID
}

type books struct{ PID, Calls int }

// ask makes one call that succeeds, and gives the process's own account.
func ask(t *testing.T, c connector.Connector, env connector.Envelope) books {
	t.Helper()
	reply := c.Send(t.Context(), env, script{Print: done + "\n"}.request())
	conntest.Expect(t, reply, intent.OutcomeSucceeded, "")
	var body struct{ StructuredContent books }
	conntest.Must(t, json.Unmarshal(reply.Body, &body))
	return body.StructuredContent
}
