//go:build integration

package mcpreal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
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

func TestAWriteIsReadBackFromTheFilesystemServer(t *testing.T) {
	t.Parallel()
	root, command := filesystemServer(t)
	target := strings.Join(command, " ")
	files := draft(t, target, "note.leave")
	testbed.File("notes.yaml", strings.ReplaceAll(notesYAML, "FOLDER", root))(t, files)
	bed := serve(t, testbed.Options{Files: files}, target)

	agent := bed.As("agent")
	note := agent.Await(agent.Start(testbed.Asking("note.leave", "first", `{"text": "hello"}`)).GetId(), remitv1.State_STATE_SUCCEEDED)
	if content, err := os.ReadFile(filepath.Join(root, note.GetId())); string(content) != "hello" {
		t.Errorf("the note holds %q (%v)", content, err)
	}
	if note.GetResult().GetStringValue() != "[FILE] "+note.GetId() {
		t.Errorf("the result is %v, which is not the readback's record", note.GetResult())
	}
}
