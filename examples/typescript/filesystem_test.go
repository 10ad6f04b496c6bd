//go:build integration

package typescript_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/cli"
	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
	remitmcp "github.com/remit/remit/server/mcp"
)

// A note is a file that is named after its intent, so that it can be read back.
const notesYAML = `actions:
  note.leave:
    target: tools
    policy: tools
    params: {required: [text], properties: {text: {type: string}}}
    resource: '"notes"'
    call: {tool: write_file, arguments: '{"path": $"FOLDER/{intent_id}", "content": params.text}'}
    confirm: true
    readback:
      tool: list_directory
      arguments: '{"path": "FOLDER"}'
      records: split(response.body.structuredContent.content, "\n")
      match: record == $"[FILE] {intent_id}"
`

func TestTheReferenceFilesystemServerBehindRemit(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	folder, draft := t.TempDir(), t.TempDir()
	command := "node_modules/.bin/mcp-server-filesystem " + folder
	var output strings.Builder
	if code := cli.Run(t.Context(), []string{"init", draft, "--from-mcp", command}, nil, &output, &output); code != 0 || strings.Contains(output.String(), "Left out") {
		t.Fatalf("init exited with %d:\n%s", code, &output)
	}
	files, err := bundle.Read(draft)
	must(err)
	testbed.Replace("set()", `{"write_file", "note.leave"}`)(t, files)
	testbed.File("notes.yaml", strings.ReplaceAll(notesYAML, "FOLDER", folder))(t, files)
	bed := testbed.New(t, testbed.Options{Files: files, Configure: func(c *server.Config) { c.Secrets.Commands = []string{command} }})

	requests, toRemit, err := os.Pipe()
	must(err)
	fromRemit, responses, err := os.Pipe()
	must(err)
	go func() { _ = remitmcp.Serve(t.Context(), bed.As("agent"), requests, responses) }()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: fromRemit, Writer: toRemit}, nil)
	must(err)
	defer session.Close()
	call := func(tool, arguments string, state remitv1.State) *remitv1.Intent {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		must(err)
		return bed.As("agent").Await(fmt.Sprint(result.StructuredContent.(map[string]any)["intent_id"]), state)
	}
	holds := func(name, want string) {
		t.Helper()
		if got, err := os.ReadFile(filepath.Join(folder, name)); string(got) != want {
			t.Fatalf("%s holds %q (%v), not %q", name, got, err, want)
		}
	}

	for _, content := range []string{"A", "B", "A"} {
		call("write_file", fmt.Sprintf(`{"path": "%s/plan", "content": %q}`, folder, content), remitv1.State_STATE_SUCCEEDED)
		holds("plan", content)
	}
	move := call("move_file", fmt.Sprintf(`{"source": "%s/plan", "destination": "%[1]s/done"}`, folder), remitv1.State_STATE_AWAITING_APPROVAL)
	holds("plan", "A")
	bed.As("agent").Await(bed.As("approver").Approve(move).GetId(), remitv1.State_STATE_SUCCEEDED)
	holds("done", "A")

	note := call("note_leave", `{"text": "hello"}`, remitv1.State_STATE_SUCCEEDED)
	if holds(note.GetId(), "hello"); note.GetResult().GetStringValue() != "[FILE] "+note.GetId() {
		t.Errorf("the result is %v, which is not the readback's record", note.GetResult())
	}
	// The tool's error does not prove that it wrote nothing, and this action has no readback.
	call("write_file", fmt.Sprintf(`{"path": "%s/absent/plan", "content": "C"}`, folder), remitv1.State_STATE_ESCALATED)
}
