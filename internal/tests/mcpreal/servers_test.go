//go:build integration

package mcpreal

import (
	"bytes"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// awkward is text that some layer between a tool and a model might escape, trim or expand.
const awkward = "\ufeff<a href=\"x\">&amp;</a> \\n é 日本 🙂 \u2028 \x00 \x1b[0m ${HOME} {intent_id} %s\r\n\t "

func filesystemServer(t testing.TB) (root string, command []string) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	return root, []string{installed(t, "node_modules/.bin/mcp-server-filesystem"), root}
}

func TestTheFilesystemServerAnswersTheSameThroughRemit(t *testing.T) {
	t.Parallel()
	root, command := filesystemServer(t)
	// read_file and move_file are left to need approval.
	unattended := []string{
		"read_text_file", "read_media_file", "read_multiple_files", "list_directory", "directory_tree", "search_files",
		"list_allowed_directories", "write_file", "edit_file", "create_directory",
	}
	compare(t, root, command, unattended, filesystemScript)
}

func filesystemScript(t *testing.T, folder string) []step {
	in := func(name string) string { return filepath.Join(folder, name) }
	at := func(name string) object { return object{"path": in(name)} }
	holding := func(name, content string) object { return object{"path": in(name), "content": content} }
	put := func(name, content string) { check(t, os.WriteFile(in(name), []byte(content), 0o644)) }
	put("notes.txt", "one\ntwo\nthree\n")
	put("empty.txt", "")
	put("large.txt", strings.Repeat("A line of a log, with \"quotes\" and é, 50 bytes...\n", 60_000))
	put("picture.png", picture(t))
	put("sound.wav", "RIFF\x24\x00\x00\x00WAVEfmt \xff\xfe")
	put("data.bin", "\x00\x01\xfe\xff")
	edit := object{"path": in("notes.txt"), "edits": []object{{"oldText": "two", "newText": "2"}}}

	return []step{
		{name: "a read", tool: "read_text_file", arguments: at("notes.txt"), shows: "three"},
		{name: "a read with a number", tool: "read_text_file", arguments: object{"path": in("notes.txt"), "head": 2}, shows: `one\ntwo"`},
		{name: "an empty file", tool: "read_text_file", arguments: at("empty.txt"), shows: `"text":""`},
		{name: "a read of 3 MB", tool: "read_text_file", arguments: at("large.txt"), shows: "A line of a log"},
		// The Python SDK refuses a server-sent event of more than 1 MiB, so this answer must not come as one.
		{name: "a read of 3 MB that asks for progress", tool: "read_text_file", arguments: at("large.txt"), progress: true, shows: "A line of a log"},
		{name: "a picture of 145 kB", tool: "read_media_file", arguments: at("picture.png"), shows: `"type":"image"`},
		{name: "audio", tool: "read_media_file", arguments: at("sound.wav"), shows: `"type":"audio"`},
		{name: "a binary resource", tool: "read_media_file", arguments: at("data.bin"), shows: `"blob":"AAH+/w=="`},
		{name: "a list with a missing file", tool: "read_multiple_files", arguments: object{"paths": []string{in("notes.txt"), in("absent")}}, shows: "ENOENT"},
		{name: "no arguments", tool: "list_allowed_directories", arguments: object{}, shows: "Allowed"},

		{name: "a write of 70 kB", tool: "write_file", arguments: holding("long.txt", strings.Repeat("0123456789", 7000)), shows: "Successfully"},
		{name: "a write of awkward text", tool: "write_file", arguments: holding("awkward.txt", awkward), shows: "Successfully"},
		{name: "a read of awkward text", tool: "read_text_file", arguments: at("awkward.txt"), shows: "${HOME}"},
		{name: "write A", tool: "write_file", arguments: holding("plan.txt", "A"), shows: "Successfully"},
		{name: "write A after a change elsewhere", tool: "write_file", arguments: holding("plan.txt", "A"), shows: "Successfully", before: func() { put("plan.txt", "B") }},
		{name: "an edit", tool: "edit_file", arguments: edit, shows: "+2"},
		{name: "the first read again", tool: "read_text_file", arguments: at("notes.txt"), shows: `one\n2`},
		{name: "a new folder", tool: "create_directory", arguments: at("done"), shows: "Successfully"},

		{name: "a read that needs approval", tool: "read_file", arguments: at("notes.txt"), ending: needsApproval, shows: "three"},
		{name: "a move that needs approval", tool: "move_file", arguments: object{"source": in("plan.txt"), "destination": in("done/plan.txt")}, ending: needsApproval, shows: "Successfully"},

		{name: "reading a missing file", tool: "read_text_file", arguments: at("absent"), ending: readFails, shows: "no such file"},
		{name: "reading outside the server's folder", tool: "read_text_file", arguments: at("../../outside"), ending: readFails, shows: "Access denied"},
		{name: "writing into a missing folder", tool: "write_file", arguments: holding("absent/plan.txt", "C"), ending: writeFails, shows: "FOLDER/absent"},
		{name: "editing a missing file", tool: "edit_file", arguments: object{"path": in("absent"), "edits": edit["edits"]}, ending: writeFails, shows: "no such file"},
		{name: "a missing argument", tool: "write_file", arguments: at("notes.txt"), ending: isRefused, shows: "content"},
		{name: "a missing tool", tool: "shred_file", arguments: at("notes.txt"), ending: isRefused, shows: "shred_file"},

		{name: "a listing", tool: "list_directory", arguments: at("."), shows: "[DIR] done"},
		{name: "a tree", tool: "directory_tree", arguments: at("."), shows: "plan.txt"},
		{name: "a search", tool: "search_files", arguments: object{"path": folder, "pattern": "**/*.png"}, shows: "picture.png"},
	}
}

// picture is a PNG of noise, which does not compress.
func picture(t *testing.T) string {
	noise := image.NewGray(image.Rect(0, 0, 380, 380))
	_, err := rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	check(t, err)
	var file bytes.Buffer
	check(t, png.Encode(&file, noise))
	if file.Len() < 144_000 {
		t.Fatalf("the picture has only %d bytes", file.Len())
	}
	return file.String()
}

// The tool gzip-file-as-resource fetches from the internet, so nothing here calls it.
func TestTheEverythingServerAnswersTheSameThroughRemit(t *testing.T) {
	t.Parallel()
	command := []string{installed(t, "node_modules/.bin/mcp-server-everything"), "stdio"}
	// get-tiny-image is left to need approval.
	unattended := []string{
		"echo", "get-sum", "get-annotated-message", "get-resource-links", "get-resource-reference", "get-structured-content",
		"trigger-long-running-operation", "toggle-simulated-logging",
	}
	compare(t, t.TempDir(), command, unattended, everythingScript)
}

func everythingScript(*testing.T, string) []step {
	return []step{
		{name: "text", tool: "echo", arguments: object{"message": awkward}, shows: "${HOME}"},
		{name: "fractions", tool: "get-sum", arguments: object{"a": 0.1, "b": 0.2}, shows: "0.30000000000000004"},
		{name: "an argument that the tool ignores", tool: "get-sum", arguments: object{"a": 1, "b": -2, "c": 3}, shows: "is -1"},
		{name: "annotations", tool: "get-annotated-message", arguments: object{"messageType": "error", "includeImage": true}, shows: `"priority":0.5`},
		{name: "links to resources", tool: "get-resource-links", arguments: object{}, shows: `"type":"resource_link"`},
		{name: "an embedded resource", tool: "get-resource-reference", arguments: object{"resourceId": 7}, shows: `"type":"resource"`},
		{name: "structured content", tool: "get-structured-content", arguments: object{"location": "Chicago"}, shows: "humidity"},
		{name: "a picture that needs approval", tool: "get-tiny-image", arguments: object{}, ending: needsApproval, shows: `"type":"image"`},
		{name: "progress", tool: "trigger-long-running-operation", arguments: object{"duration": 0.4, "steps": 4}, progress: true, notices: 2, shows: "completed"},
		{name: "state in the session", tool: "toggle-simulated-logging", arguments: object{}, shows: "Started"},
		{name: "the same call meets that state", tool: "toggle-simulated-logging", arguments: object{}, shows: "Stopped"},
		{name: "a tool that throws", tool: "get-resource-reference", arguments: object{"resourceId": -1}, ending: readFails, shows: "Invalid resourceId"},
		{name: "an argument out of range", tool: "get-resource-links", arguments: object{"count": 11}, ending: isRefused, shows: "count"},
	}
}
