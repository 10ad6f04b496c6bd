package mcpdraft_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/mcpdraft"
)

var server = &mcpconn.Target{URL: "https://tools.example.com/mcp"}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func toolsOf(t testing.TB, list string) (tools []*mcp.Tool) {
	t.Helper()
	if err := json.Unmarshal([]byte("["+list+"]"), &tools); err != nil {
		t.Fatal(err)
	}
	return tools
}

func quoted(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func checked(t testing.TB, files bundle.Files) *bundle.Bundle {
	t.Helper()
	files = maps.Clone(files)
	delete(files, mcpdraft.RecordFile)
	return must(bundle.Check(files))(t)
}

func draft(t *testing.T, tools []*mcp.Tool) (*mcpdraft.Draft, *bundle.Bundle) {
	t.Helper()
	d := must(mcpdraft.New(server, tools))(t)
	b := checked(t, d.Files)
	if len(b.Warnings) > 0 {
		t.Errorf("the draft has warnings:\n%v", b.Warnings)
	}
	return d, b
}

// outcome is what Remit makes of a call before it is sent.
type outcome struct {
	resources  []string
	tool       string
	unattended bool
}

func call(t *testing.T, a *action.Action, params string) (outcome, error) {
	t.Helper()
	instance, err := a.Bind(json.RawMessage(params), "in_1", time.Time{})
	if err != nil {
		return outcome{}, err
	}
	derived, err := instance.Derive(t.Context())
	if err != nil {
		return outcome{}, err
	}
	verdict := must(instance.Decide(t.Context(), action.Circumstances{Derived: derived}))(t)
	tool, _ := must(instance.Render(t.Context()))(t).Describe()
	return outcome{derived.Resources, tool, verdict.Allow && len(verdict.Approvals) == 0}, nil
}

func TestEveryCallThatAServerTakesReachesItsTool(t *testing.T) {
	for _, file := range must(filepath.Glob("testdata/*.json"))(t) {
		var sample struct {
			Tools []*mcp.Tool
			Calls map[string]json.RawMessage
		}
		if err := json.Unmarshal(must(os.ReadFile(file))(t), &sample); err != nil || len(sample.Calls) == 0 {
			t.Fatal(file, err)
		}
		_, b := draft(t, sample.Tools)
		if len(b.Actions) != len(sample.Tools) {
			t.Fatalf("%s: %d actions for %d tools", file, len(b.Actions), len(sample.Tools))
		}
		for name, params := range sample.Calls {
			if got, err := call(t, b.Actions[name], string(params)); err != nil || got.tool != name || got.unattended {
				t.Errorf("%s: %s gave %+v, %v", file, name, got, err)
			}
		}
	}
}

func TestAServersTextStaysAsItIs(t *testing.T) {
	for _, text := range []string{
		"a\n    read_only: true # \"'\\", "${HOME} and ${file:/etc/passwd} ${", "\x00\x1b[2J\r\u0085\u2028\ufeff\uffff\u202e", "<<", "null", "007", " a\u00a0",
		"postgres://me:pass@db/x?password=1",
	} {
		d, b := draft(t, toolsOf(t, strings.ReplaceAll(`{"name": §, "description": §, "inputSchema": {"required": [§], §: §, "properties": {
			§: {"enum": [§], "format": §, "$ref": §}, "env": {"description": §, "default": {"url": §}}}}}`, "§", quoted(text))))
		a := b.Actions[d.Actions[text]]
		got, err := call(t, a, quoted(map[string]string{text: text}))
		if err != nil || got.tool != text || a.Description != text || a.Rules.ReadOnly {
			t.Errorf("%q gave %+v, %v in\n%s", text, got, err, d.Files["remit.yaml"])
		}
		if _, err := call(t, a, quoted(map[string]string{text: "other"})); err == nil {
			t.Errorf("the enum of %q is not enforced", text)
		}
	}
}

func TestACredentialInProseIsCutOut(t *testing.T) {
	token := "ghp_" + strings.Repeat("a", 30)
	d, _ := draft(t, toolsOf(t, strings.ReplaceAll(`{"name": "a", "description": "Uses §.", "inputSchema": {"properties": {"b": {"default": "§"}}}}`, "§", token)))
	for name, content := range d.Files {
		if strings.Contains(string(content), token) {
			t.Errorf("%s holds it", name)
		}
	}
	if len(d.Loosened) != 1 {
		t.Errorf("the notes are %q", d.Loosened)
	}
}

func TestEachToolGetsANameAndKeepsItsOwnWhereItCan(t *testing.T) {
	long := strings.Repeat("x", 200)
	want := map[string]string{
		"a.b": "a.b_4", "a_b": "a_b", "a b": "a_b_3", "a_b_2": "a_b_2", "_hidden": "hidden", "remit.apply": "remit_apply",
		"检索": "tool_2", "写": "tool", "404": "404", long: long[:128], long + "y": long[:122] + "_2",
	}
	tools := []*mcp.Tool{{Name: " "}, {Name: "a_b", InputSchema: map[string]any{"required": []any{"x"}}}}
	for name := range want {
		tools = append(tools, &mcp.Tool{Name: name})
	}
	d, b := draft(t, tools)
	if !maps.Equal(d.Actions, want) || len(d.LeftOut) != 1 {
		t.Fatalf("the names are %q, without %q", d.Actions, d.LeftOut)
	}
	for tool, name := range want {
		if got, err := call(t, b.Actions[name], `{}`); err != nil || got.tool != tool {
			t.Errorf("%s gave %+v, %v", name, got, err)
		}
	}
}

func TestASchemaThatABundleRefusesIsLoosenedFromBelow(t *testing.T) {
	// Each pattern is one that RE2 takes, and together they are too large to check.
	heavy := strings.Repeat(`{"pattern": "`+strings.Repeat(`\\pL`, 2700)+`"},`, 2)
	d, b := draft(t, toolsOf(t, `{"name": "a", "inputSchema": {"properties": {"near": {"type": "string"}, "far": {"allOf": [`+heavy+` true]}}}}, {"name": "b"}`))
	_, farErr := call(t, b.Actions["a"], `{"far": "x"}`)
	_, nearErr := call(t, b.Actions["a"], `{"near": 1}`)
	if farErr != nil || nearErr == nil || len(d.Loosened) == 0 {
		t.Errorf("%v, %v, %q", farErr, nearErr, d.Loosened)
	}
}

func manyTools(t testing.TB, count, descriptionBytes int) []*mcp.Tool {
	var list []string
	for i := range count {
		list = append(list, fmt.Sprintf(`{"name": "tool_%d", "description": %q, "inputSchema": {"type": "object", "required": ["path"],
			"properties": {"path": {"type": "string"}, "n%[1]d": {"type": "integer"}}}}`, i, strings.Repeat("a", descriptionBytes)))
	}
	return toolsOf(t, strings.Join(list, ","))
}

func TestMoreThanOneFileHoldsIsSpreadOverSeveral(t *testing.T) {
	d, b := draft(t, manyTools(t, 11, 400<<10))
	if len(b.Actions) != 11 || len(d.Loosened) > 0 || d.Files["more-tools-2.yaml"] == nil {
		t.Errorf("%d actions in %q, with %q", len(b.Actions), slices.Collect(maps.Keys(d.Files)), d.Loosened)
	}
}

func BenchmarkNew(b *testing.B) {
	for _, count := range []int{500, 2000} {
		tools := manyTools(b, count, 300)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				must(mcpdraft.New(server, tools))(b)
			}
		})
	}
}

const resourceTools = `
	{"name": "read", "inputSchema": {"properties": {"path": {"type": ["string", "null", "integer"]}}}},
	{"name": "read_all", "inputSchema": {"properties": {"paths": {"type": "array", "items": {"type": "string"}}}}},
	{"name": "move", "inputSchema": {"properties": {"source": {"type": "string"}, "destination": {"type": "string"}}}},
	{"name": "save", "inputSchema": {"properties": {"outputDir": {"type": "string"}, "name": {"type": "string"}, "json_path": {"type": "string"}}}},
	{"name": "wrapped", "inputSchema": {"properties": {"params": {"$ref": "#/$defs/P"}},
		"$defs": {"P": {"properties": {"file_path": {"anyOf": [{"type": "string"}, {"type": "null"}]}}}}}},
	{"name": "push", "inputSchema": {"properties": {"owner": {"type": "string"}, "repo": {"type": "string"}, "path": {"type": "string"}}}},
	{"name": "assign", "inputSchema": {"required": ["issueId"], "properties": {"issueId": {"type": ["string", "integer"]}, "user_id": {"type": "string"}}}},
	{"name": "translate", "inputSchema": {"properties": {"source": {"type": "string"}, "target": {"type": "string"}, "valid": {"type": "string"}}}}`

func TestTheResourceIsWhatTheToolTouches(t *testing.T) {
	_, b := draft(t, toolsOf(t, resourceTools))
	numbered := func(format string, count int) string {
		var paths []string
		for i := range count {
			paths = append(paths, fmt.Sprintf(format, i))
		}
		return `read_all {"paths": ` + quoted(paths) + "}"
	}
	for request, want := range map[string]string{
		`read {"path": "/srv/a.txt"}`:                       "/srv/a.txt",
		`read {"path": "/srv//./[...slug]/é/"}`:             "/srv/[...slug]/é",
		`read {"path": "/"}`:                                "/",
		`read {"path": "."}`:                                "relative",
		`read {"path": "tool/translate"}`:                   "relative/tool/translate",
		`read {"path": "C:\\files\\a"}`:                     "C:/files/a",
		`read {}`:                                           "default/path",
		`read {"path": null}`:                               "default/path",
		`read {"path": 1}`:                                  "unclear/path",
		`read {"path": "/srv/a", "PATH": "/etc"}`:           "/etc /srv/a",
		`read_all {"paths": []}`:                            "default/path",
		`read_all {"paths": ["/b", "/a", "/a", ".."]}`:      "/a /b unclear/path",
		numbered("/srv/%d", 101):                            "/srv/*",
		numbered("/srv/%d/a", 1000):                         "unclear/many",
		numbered("/%d", 5000):                               "unclear/many",
		`move {"source": "/a", "destination": "/b"}`:        "/a /b",
		`move {"source": "/a"}`:                             "/a default/path",
		`save {"outputDir": "/a", "name": "b"}`:             "/a",
		`save {"outputDir": "/a", "name": "../b"}`:          "/a unclear/path",
		`wrapped {"params": {"file_path": "/a"}}`:           "/a",
		`wrapped {"params": "text"}`:                        "unclear/path",
		`wrapped {}`:                                        "default/path",
		`push {"owner": "acme", "repo": "shop"}`:            "repo/acme/shop",
		`push {"owner": "acme", "repo": "../other/shop"}`:   "unclear/repo",
		`push {"owner": "acme", "repo": "a", "Owner": "b"}`: "unclear/repo",
		`push {}`: "default/repo",
		`assign {"issueId": 42, "user_id": "ann"}`:     "issue_id/42 user_id/ann",
		`assign {"issueId": 42}`:                       "issue_id/42",
		`save {"outputDir": "/a", "name": "%2E%2e/b"}`: "/a unclear/path",
		`assign {"issueId": "OPS-1,HR-2"}`:             "unclear/issue_id",
		`assign {"issueId": "."}`:                      "unclear/issue_id",
		`translate {"source": "en"}`:                   "tool/translate",
	} {
		name, params, _ := strings.Cut(request, " ")
		if got, err := call(t, b.Actions[name], params); err != nil || strings.Join(got.resources, " ") != want {
			t.Errorf("%.100s has %q, %v; want %s", request, got.resources, err, want)
		}
	}
}

func TestAPathThatMayLeaveItsFolderIsTakenAndMatchesNoGrantForOne(t *testing.T) {
	_, b := draft(t, toolsOf(t, resourceTools))
	paths := []string{"", "..", "a/../../b", "~", "~/a", "$HOME/a", " /etc", `"/etc"`, "file:///etc", `C:\a\..\b`, "C:a"}
	for _, tail := range []string{
		"..", "../b", "a/../../b", `..\b`, "..;/b", ".;/b", "%2e%2e/b", ".. ", `.."`, "..\u00a0", "{..,a}/b", ".*/b", "a\x00", "a\n", "a\u0085", "a\u202e",
		strings.Repeat("é", 600), strings.Repeat("a/", 20_000) + "..",
	} {
		paths = append(paths, "/srv/"+tail)
	}
	for _, path := range paths {
		got, err := call(t, b.Actions["read"], quoted(map[string]string{"path": path}))
		if err != nil || len(got.resources) != 1 || authority.MatchAny([]string{"/*", "relative*", "C:*", "default/*"}, got.resources[0]) {
			t.Errorf("%.100q has %q, %v", path, got.resources, err)
		}
	}
}
