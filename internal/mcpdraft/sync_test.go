package mcpdraft_test

import (
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/mcpdraft"
)

const (
	sendTool = `{"name": "send", "description": "Sends a note.", "inputSchema": {"type": "object", "required": ["text"], "properties": {
		"text": {"type": "string", "description": "What the note says, as plain text."}, "to": {"type": "string", "format": "email"}, "copies": {"type": "integer", "maximum": 10}}}}`
	wipeTool = `{"name": "wipe", "description": "Wipes all."}`
	lookTool = `{"name": "look", "description": "Looks.", "annotations": {"readOnlyHint": true}}`
	newTool  = `{"name": "fetch", "inputSchema": {"properties": {"path": {"type": "string"}}}}`
	listed   = sendTool + "," + wipeTool + "," + lookTool
)

// folder is a draft that an operator edits.
type folder struct {
	*testing.T
	files bundle.Files
}

func newFolder(t *testing.T, tools string) folder {
	t.Helper()
	t.Parallel()
	return folder{t, must(mcpdraft.New(server, toolsOf(t, tools)))(t).Files}
}

func replaced(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("there is no %q in\n%s", pairs[i], text)
		}
		text = strings.ReplaceAll(text, pairs[i], pairs[i+1])
	}
	return text
}

func (f folder) text() string { return string(f.files["remit.yaml"]) }

func (f folder) edit(file string, pairs ...string) {
	f.Helper()
	f.files[file] = []byte(replaced(f.T, string(f.files[file]), pairs...))
}

// cut takes an action out of remit.yaml, and gives its text.
func (f folder) cut(action string) string {
	_, rest, _ := strings.Cut(f.text(), "\n  "+action+":\n")
	body, _, _ := strings.Cut(rest, "\n\n")
	text := "\n  " + action + ":\n" + strings.TrimSuffix(body, "\n") + "\n"
	f.edit("remit.yaml", text, "")
	return text
}

func (f folder) try(tools string, add ...string) (*mcpdraft.Update, error) {
	opened, err := mcpdraft.Open(checked(f, f.files), f.files[mcpdraft.RecordFile], "")
	if err != nil {
		return nil, err
	}
	return opened.Sync(toolsOf(f, tools), add)
}

// sync gives the report as JSON. It also checks that a second sync finds nothing.
func (f folder) sync(tools string, add ...string) string {
	f.Helper()
	update := must(f.try(tools, add...))(f)
	maps.Copy(f.files, update.Files)
	if update.Record != nil {
		f.files[mcpdraft.RecordFile] = update.Record
	}
	if again := must(f.try(tools))(f); len(again.Changes)+len(again.Files)+len(again.Record) > 0 {
		f.Errorf("a second sync gave %s", quoted(again.Changes))
	}
	return quoted(update.Changes)
}

func (f folder) holds(text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.Errorf("there is no %q in\n%s", part, text)
		}
	}
}

func (f folder) is(want string) {
	f.Helper()
	if f.text() != want {
		f.Errorf("remit.yaml is\n%s\nand not\n%s", f.text(), want)
	}
}

func TestAnUneditedDraftBecomesTheNewDraft(t *testing.T) {
	f := newFolder(t, listed)
	now := replaced(t, listed, "Sends a note.", "Sends ${A}.", `"format": "email"`, `"pattern": "(?=a)"`, wipeTool+",", "") + "," + newTool
	f.holds(f.sync(now), `{"path":"description","before":"Sends a note.","after":"Sends ${A}."}`, "wipe is removed", "fetch is added")
	f.is(string(must(mcpdraft.New(server, toolsOf(t, now)))(t).Files["remit.yaml"]))
}

func TestTheOperatorsEditsStay(t *testing.T) {
	f := newFolder(t, listed)
	f.cut("wipe")
	f.edit("remit.yaml", "maximum: 10", "maximum: 2", "  send:\n", "  note.send:\n    # ours\n", "Looks.", "Looks around.", "  tools:\n", "  desk:\n", "target: tools", "target: desk")
	moved := "\ufeffactions:" + strings.ReplaceAll(f.cut("note.send"), "\n", "\r\n")
	f.files["notes/send.yml"] = []byte(moved)
	before := f.text()

	report := f.sync(replaced(t, listed, "Sends a note.", "Posts a note.", `"maximum": 10`, `"maximum": 10, "minimum": 1`, "Wipes all.", "Wipes more."))
	f.holds(report, "note.send is updated in notes/send.yml", "you removed its action")
	f.is(before)
	if got, want := string(f.files["notes/send.yml"]), replaced(t, moved, "Sends a note.", "Posts a note.", "type: integer}", "type: integer, minimum: 1}"); got != want {
		t.Errorf("the moved action is\n%q\nand not\n%q", got, want)
	}
}

func TestAConflictKeepsTheOperatorsTextAndSaysSo(t *testing.T) {
	f := newFolder(t, listed)
	f.edit("remit.yaml", "maximum: 10", "maximum: 2", "Sends a note.", "Our words.", "required: [text]", "required: [text, to]", "Wipes all.\"", "Wipes all.\" # careful", "# read_only: true", "read_only: true")
	before := f.text()
	report := f.sync(replaced(t, listed, "Sends a note.", "Their words.", `"maximum": 10`, `"maximum": 99`, `["text"]`, `["copies"]`, wipeTool+",", "", "true", "false"))
	f.holds(report, "keeps your description", "keeps your params.properties.copies.maximum", "Their words.", "wipe stays", "look is read_only, which the server no longer claims")
	f.is(replaced(t, before, "[text, to]", "[to, copies]"))
}

func TestAChangeThatWouldBreakTheBundleIsHeldBack(t *testing.T) {
	closed := replaced(t, listed, `"required"`, `"additionalProperties": false, "required"`)
	f := newFolder(t, closed)
	f.edit("remit.yaml", `'"tool/send"'`, `$"to/{params.to}"`, `[propose, execute], actions: ["*"]`, `[propose, execute], actions: [send, wipe]`)
	before := f.text()
	f.holds(f.sync(replaced(t, closed, `"to"`, `"recipient"`, wipeTool+",", "", "Looks.", "Peers.")), "send stays as you have it", "wipe stays as you have it")
	f.is(replaced(t, before, "Looks.", "Peers."))
}

func TestANarrowedDefinitionIsNotGoneAround(t *testing.T) {
	const tool = `{"name": "pay", "inputSchema": {"properties": {"sum": {"$ref": "#/$defs/Old"}}, "$defs": {"Old": {"maximum": 100}}}}`
	f := newFolder(t, tool)
	f.edit("remit.yaml", "maximum: 100", "maximum: 5")
	before := f.text()
	f.holds(f.sync(replaced(t, tool, "Old", "New")), "keeps your params")
	f.is(before)
}

func TestSharedYAMLIsLeftAlone(t *testing.T) {
	f := newFolder(t, listed)
	f.edit("remit.yaml", "  wipe:\n", "  wipe: &wipe\n")
	f.files["remit.yaml"] = append(f.files["remit.yaml"], "  other: {<<: *wipe, call: {tool: look}}\n"...)
	before := f.text()
	f.holds(f.sync(replaced(t, listed, "Wipes all.", "Wipes more.")), "anchor")
	f.is(before)
}

func TestADraftThatWasReformattedAsJSONIsUpdated(t *testing.T) {
	f := newFolder(t, listed)
	var value any
	if err := yaml.Unmarshal(f.files["remit.yaml"], &value); err != nil {
		t.Fatal(err)
	}
	f.files["remit.yaml"] = must(json.MarshalIndent(value, "", "    "))(t)
	f.edit(mcpdraft.RecordFile, "\n", "\r\n")
	f.sync(replaced(t, listed, "Sends a note.", "Posts.", `"maximum"`, `"minimum"`) + "," + newTool)
	b := checked(t, f.files)
	_, err := call(t, b.Actions["send"], `{"text": "", "copies": 11}`)
	if err != nil || b.Actions["send"].Description != "Posts." || b.Actions["fetch"] == nil {
		t.Errorf("%v in\n%s", err, f.text())
	}
}

func TestANewToolNeedsApprovalWhateverThePolicyHasBecome(t *testing.T) {
	for name, edit := range map[string][]string{
		"as drafted":      {"set()", "{\n\t\"look\", # safe\n}"},
		"already listed":  {"set()", `{"look", "fetch"}`},
		"a computed list": {"set()", `{input.action | input.action != "wipe"}`},
		"turned around":   {"set()", `{"wipe"}`, "if not ", "if "},
		"no approvals":    {"approvals contains", "# approvals contains"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t, listed)
			f.edit("tools.rego", edit...)
			f.sync(listed + "," + newTool)
			b := checked(t, f.files)
			if must(call(t, b.Actions["fetch"], `{}`))(t).unattended || !must(call(t, b.Actions["look"], `{}`))(t).unattended {
				t.Error("fetch needs no approval, or look does")
			}
			if guarded := f.files["new-tools.rego"] != nil; guarded == (name == "as drafted") {
				t.Errorf("a rule of its own: %v", guarded)
			}
		})
	}
}

func TestARemovedActionStaysAwayUntilItIsAskedFor(t *testing.T) {
	f := newFolder(t, listed)
	f.cut("wipe")
	before := f.text()
	f.sync(sendTool + "," + lookTool)
	f.sync(listed)
	f.is(before)
	if _, err := f.try(listed, "send"); !errors.Is(err, mcpdraft.ErrNoAction) {
		t.Errorf("adding a tool that has an action: %v", err)
	}
	f.holds(f.sync(listed, "wipe"), "wipe is added")
}

func TestANewToolTakesNoNameFromAnAction(t *testing.T) {
	f := newFolder(t, listed)
	f.edit("remit.yaml", "  wipe:\n", "  fetch:\n")
	f.holds(f.sync(listed+","+newTool), "fetch_2 is added")
}

func TestWithoutARecordNothingChangesButWhatIsAskedFor(t *testing.T) {
	f := newFolder(t, listed)
	f.cut("wipe")
	f.files = bundle.Files{"remit.yaml": f.files["remit.yaml"], "tools.rego": f.files["tools.rego"]}
	before := f.text()
	now := replaced(t, listed, "Looks.", "Peers.") + "," + newTool
	f.holds(f.sync(now), `"tool":"fetch","kind":"unrecorded"`, `"tool":"wipe","kind":"unrecorded"`, `"before":"Looks.","after":"Peers."`)
	f.is(before)

	f.sync(replaced(t, now, "Sends a note.", "Posts."), "fetch")
	b := checked(t, f.files)
	if got := must(call(t, b.Actions["fetch"], `{"path": "/a"}`))(t); got.resources[0] != "/a" || b.Actions["send"].Description != "Posts." || b.Actions["wipe"] != nil {
		t.Errorf("%+v in\n%s", got, f.text())
	}
}

func TestADamagedRecordOrAnEmptyListChangesNothing(t *testing.T) {
	f := newFolder(t, listed)
	if _, err := f.try(""); err == nil {
		t.Error("a server with no tools removed them all")
	}
	for _, record := range []string{"", "<<<<<<< ours", "{}", `{"version": 2}`, `{"version": 1, "targets": null}`, `{"version": 1, "targets": {"tools": {"a": null}}}`} {
		f.files[mcpdraft.RecordFile] = []byte(record)
		if _, err := f.try(listed); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%q: %v", record, err)
		}
	}
}
