//go:build integration

package mcpreal

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
)

// The revisions of MCP before and after it lost its handshake.
const (
	withHandshake = "2025-11-25"
	stateless     = "2026-07-28"
)

// sdk is a client program in testdata, and the revision that it must agree on with Remit.
type sdk struct{ name, file, mode, revision string }

var sdks = []sdk{
	{"typescript 1", "dist/client1.js", "", withHandshake},
	{"typescript 2 legacy", "dist/client2.js", "legacy", withHandshake},
	{"typescript 2", "dist/client2.js", "auto", stateless},
	{"python legacy", "client.py", "legacy", withHandshake},
	{"python", "client.py", "auto", stateless},
}

func (s sdk) start(t *testing.T) *program {
	runtime := "node"
	if strings.HasSuffix(s.file, ".py") {
		runtime = installed(t, ".venv/bin/python")
	}
	return start(t, runtime, installed(t, s.file), s.mode)
}

// ending is how a call ends, and so what must be the same with Remit as without it.
type ending int

const (
	// succeeds gives the tool's own result.
	succeeds ending = iota
	// needsApproval gives the same from remit_wait, and does nothing before it is approved.
	needsApproval
	// readFails is FAILED, with the tool's whole error.
	readFails
	// writeFails is ESCALATED, with the tool's words, since an error does not prove that nothing happened.
	writeFails
	// isRefused never reaches the tool, so the error is in Remit's words.
	isRefused
)

// step is one call of a script.
type step struct {
	name, tool string
	arguments  object
	ending     ending
	// shows is a part of the direct result's JSON. It proves that the step tries what its name says.
	shows string
	// progress asks for notifications of progress, and notices is how many are compared. An SDK drops
	// those that come together with the result, so the last few cannot be.
	progress bool
	notices  int
	// before changes the folder behind the server's back.
	before func()
}

// script prepares an empty folder, and gives the calls to make in it.
type script func(t *testing.T, folder string) []step

// record is what one call came to.
type record struct {
	reply
	// files holds a digest of each file in the folder afterwards.
	files map[string]string
}

// trial is one client's run through a script, in a folder of its own.
type trial struct {
	client *program
	folder string
	steps  []step
	// connected is the reply to connecting.
	connected reply
}

// compare runs a script directly against a server's command, and then through Remit by each transport, with each SDK.
func compare(t *testing.T, root string, command []string, unattended []string, write script) {
	target := strings.Join(command, " ")
	bed := serve(t, testbed.Options{Files: draft(t, target, unattended...)}, target)
	defer bed.Verify()
	self, err := os.Executable()
	check(t, err)
	transports := map[string]endpoint{
		"http":  {URL: mcpURL(bed), Token: bed.Token("agent")},
		"stdio": {Command: self, Args: []string{beRemit, "mcp"}, Env: map[string]string{"REMIT_ADDR": bed.GRPCAddr(), "REMIT_TOKEN": bed.Token("agent")}},
	}
	for _, s := range sdks {
		t.Run(s.name, func(t *testing.T) {
			client := s.start(t)
			direct := begin(t, client, endpoint{Command: command[0], Args: command[1:]}, root, write)
			want := direct.record(t)
			for name, at := range transports {
				t.Run(name, func(t *testing.T) {
					through := begin(t, client, at, root, write)
					if through.connected.Revision != s.revision {
						t.Errorf("the client and Remit agreed on the revision %q, not %s", through.connected.Revision, s.revision)
					}
					through.offers(t, direct.connected.Tools)
					through.matches(t, bed, want)
				})
			}
		})
	}
}

func begin(t *testing.T, client *program, at endpoint, root string, write script) trial {
	folder, err := os.MkdirTemp(root, "trial")
	check(t, err)
	connected := client.ask(t, order{Connect: &at})
	if connected.Error != "" || len(connected.Tools) == 0 {
		t.Fatalf("connecting gave no tools: %s", connected.Error)
	}
	return trial{client: client, folder: folder, steps: write(t, folder), connected: connected}
}

func (r trial) offers(t *testing.T, tools []tool) {
	for _, want := range tools {
		if !slices.Contains(r.connected.Tools, want) {
			t.Errorf("Remit does not offer %s with the server's description", want.Name)
		}
	}
}

// record runs the script against the server itself.
func (r trial) record(t *testing.T) []record {
	var records []record
	for _, s := range r.steps {
		got := r.call(t, s)
		failed := got.Error != "" || got.Result.IsError
		shown := got.Error + asJSON(t, got.Result.outcome)
		if failed != (s.ending >= readFails) || !strings.Contains(shown, s.shows) {
			t.Fatalf("%s: the server itself answers %.500s", s.name, shown)
		}
		records = append(records, record{reply: got, files: r.files(t)})
	}
	return records
}

// matches runs the script through Remit.
func (r trial) matches(t *testing.T, bed *testbed.Bed, want []record) {
	waits := 0
	for i, s := range r.steps {
		t.Run(s.name, func(t *testing.T) {
			got := r.call(t, s)
			if s.ending == needsApproval {
				if !maps.Equal(r.files(t), want[i-1].files) {
					t.Error("the files changed before the approval")
				}
				got = r.approve(t, bed, got)
			}
			// On a busy machine Remit may answer before the tool has. A model would then wait, as it is told to.
			testbed.Eventually(t, "the call to end", func() bool {
				said := got.Result.report(t)
				if !slices.Contains([]string{"APPROVED", "EXECUTING", "UNKNOWN"}, said.State) {
					return true
				}
				waits++
				got = r.wait(t, said.IntentID)
				return false
			})
			s.judge(t, got, want[i].reply)
			if files := r.files(t); !maps.Equal(files, want[i].files) {
				t.Errorf("the files are %v; without Remit they are %v", files, want[i].files)
			}
		})
	}
	if waits > len(r.steps)/2 {
		t.Errorf("%d calls needed %d waits", len(r.steps), waits)
	}
}

func (r trial) approve(t *testing.T, bed *testbed.Bed, waiting reply) reply {
	said := waiting.Result.report(t)
	if said.State != "AWAITING_APPROVAL" || waiting.Result.IsError {
		t.Fatalf("it does not wait for approval: %.500s", asJSON(t, waiting))
	}
	approver := bed.As("approver")
	approver.Approve(approver.Get(said.IntentID))
	return r.wait(t, said.IntentID)
}

func (s step) judge(t *testing.T, got, want reply) {
	said := got.Result.report(t)
	ends := func(state string, isError bool) {
		if said.State != state || got.Result.IsError != isError {
			t.Fatalf("want %s with isError %t; got %.1000s", state, isError, asJSON(t, got))
		}
	}
	switch s.ending {
	case succeeds, needsApproval:
		ends("SUCCEEDED", false)
		same(t, "the result", got.Result.outcome, want.Result.outcome)
	case readFails:
		ends("FAILED", true)
		same(t, "the error", said.Result, want.Result.outcome)
		same(t, "target_said", said.TargetSaid, want.Result.text())
	case writeFails:
		ends("ESCALATED", false)
		same(t, "target_said", said.TargetSaid, want.Result.text())
	case isRefused:
		if said.IntentID != "" || got.Error == "" && !got.Result.IsError {
			t.Errorf("it was not refused: %.1000s", asJSON(t, got))
		}
	}
	// Some clients show a model nothing but the text.
	if shown := got.Error + asJSON(t, got.Result.Content); !strings.Contains(shown, s.shows) {
		t.Errorf("the model is not shown %q: %.1000s", s.shows, shown)
	}
	if min(len(got.Progress), len(want.Progress)) < s.notices {
		t.Fatalf("the progress is %v; without Remit it is %v", got.Progress, want.Progress)
	}
	if s.notices > 0 {
		same(t, "the progress", got.Progress[:s.notices], want.Progress[:s.notices])
	}
}

// same shows where two values, which may be large, begin to differ.
func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	through := asJSON(t, got)
	direct := asJSON(t, want)
	if through == direct {
		return
	}
	at := 0
	for at < min(len(through), len(direct)) && through[at] == direct[at] {
		at++
	}
	from := max(0, at-80)
	t.Errorf("%s differs at byte %d\nthrough Remit, %d bytes: %.400s\ndirectly, %d bytes: %.400s", what, at, len(through), through[from:], len(direct), direct[from:])
}

func (r trial) call(t *testing.T, s step) reply {
	if s.before != nil {
		s.before()
	}
	return r.ask(t, order{Call: &call{Name: s.tool, Arguments: s.arguments}, Progress: s.progress})
}

func (r trial) wait(t *testing.T, intent string) reply {
	return r.ask(t, order{Call: &call{Name: "remit_wait", Arguments: object{"intent_id": intent}}})
}

// timeOfDay is how the "everything" server stamps a resource.
var timeOfDay = regexp.MustCompile(`created at \d+:\d\d:\d\d[^"]*`)

// ask hides the only two things in a reply that differ between trials: the folder's name and the time.
func (r trial) ask(t *testing.T, o order) reply {
	r.client.send(t, o)
	line := strings.ReplaceAll(r.client.line(t), r.folder, "FOLDER")
	return parseReply(t, timeOfDay.ReplaceAllString(line, "created at TIME"))
}

func (r trial) files(t *testing.T) map[string]string {
	digests := map[string]string{}
	check(t, filepath.WalkDir(r.folder, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, r.folder)
		if err != nil || entry.IsDir() {
			digests[name] = "a folder"
			return err
		}
		content, err := os.ReadFile(path)
		digests[name] = fmt.Sprintf("%.8x", sha256.Sum256(content))
		return err
	}))
	return digests
}
