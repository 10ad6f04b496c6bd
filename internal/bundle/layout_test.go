package bundle_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/policy"
	"github.com/remit/remit/rego"
)

const oneAction = `
principals: {agent: {kind: agent}}
targets: {t: {http: {url: "${URL}"}}}
grants: {all: {to: agent, rights: [propose, execute], actions: "*", resources: "*"}}
actions:
  pay:
    target: t
    policy: p
    resource: '"r"'
    params: {required: [to], properties: {to: {type: string}}}
    call: {method: POST, path: /pay, json: params}
`

// withPolicy takes the rules of package p, and then the names and contents of other files.
func withPolicy(rules string, others ...string) bundle.Files {
	files := bundle.Files{"remit.yaml": []byte(oneAction), "p.rego": []byte("package p\nallow := true\n" + rules)}
	for i := 0; i < len(others); i += 2 {
		files[others[i]] = []byte(others[i+1])
	}
	return files
}

// verdict is "denied", "allowed" or "refused" for a payment to shady, followed by the bundle's problems.
func verdict(t *testing.T, load func(bundle.Files, ...*bundle.Bundle) (*bundle.Bundle, error), files bundle.Files) string {
	t.Helper()
	b, err := load(files)
	if err != nil {
		return "refused\n" + err.Error()
	}
	input := must(policy.NewInput(map[string]any{"action": "pay", "params": map[string]any{"to": "shady"}}))
	word := "allowed\n"
	if len(must(b.Actions["pay"].Judge(t.Context(), input)).Deny) > 0 {
		word = "denied\n"
	}
	for _, warning := range b.Warnings {
		if warning.File != "remit.yaml" {
			word += warning.String() + "\n"
		}
	}
	return word
}

// holds compares the start of each line.
func holds(got, want string) bool {
	gotLines := strings.Split(strings.TrimSpace(got), "\n")
	for i, line := range strings.Split(want, "\n") {
		if i >= len(gotLines) || !strings.HasPrefix(gotLines[i], line) {
			return false
		}
	}
	return strings.HasPrefix(want, "refused") || len(gotLines) == strings.Count(want, "\n")+1
}

func TestLayouts(t *testing.T) {
	t.Parallel()
	const (
		old     = `deny[msg] { input.params.to == "shady"; msg := "no" }`
		present = `deny contains "no" if input.params.to == "shady"`
		byName  = `deny contains "no" if data.blocked[input.params.to]`
		blindly = `deny contains "no" if { some name in ["blocked"]; data.lists[name].shady }`
		shady   = `{"shady": true}`
		v0      = `{"rego_version": 0}`
	)
	withLibrary := withPolicy("import data.lib.lists\n"+`deny["no"] { lists.blocks(["SHADY"], input.params.to) }`, ".manifest", v0)
	maps.Copy(withLibrary, rego.Library())
	for name, c := range map[string]struct {
		files bundle.Files
		want  string
	}{
		"old syntax":                  {withPolicy(old, ".manifest", "\ufeff"+v0), "denied"},
		"old syntax and the library":  {withLibrary, "denied"},
		"old syntax with keywords":    {withPolicy("import future.keywords\n"+present+"\n"+old, ".manifest", v0), "denied"},
		"old syntax in one file":      {withPolicy(old, ".manifest", `{"file_rego_versions": {"/p.*": 0}}`), "denied"},
		"old syntax in another file":  {withPolicy(old, ".manifest", `{"rego_version": 0, "file_rego_versions": {"*/p.rego": 1}}`), "refused\np.rego:3"},
		"old syntax with no manifest": {withPolicy(old), "refused\np.rego:3: `if` keyword is required before rule body; the file is in Rego's old syntax (v0), so convert it with `opa fmt"},
		"if without its import":       {withPolicy(old+"\nx := true if { false }", ".manifest", v0), "refused\np.rego:4: in the old syntax"},
		"old builtins":                {withPolicy(`deny["no"] { any([re_match("^sh", input.params.to)]); all(cast_array(set_diff({true}, {1}))) }`, ".manifest", v0), "denied"},
		"an old builtin, new syntax":  {withPolicy(`deny contains "no" if re_match("s", input.params.to)`), "refused\np.rego:3: re_match exists only in Rego's old syntax"},
		"a version that is unknown":   {withPolicy(old, ".manifest", `{"rego_version": 2}`), "refused\np.rego:3\nwarning: .manifest: a version of Rego is 0 or 1"},
		"roots":                       {withPolicy(byName, ".manifest", `{"roots": ["/p/", "blocked/shady"]}`, "blocked/data.json", shady), "denied"},
		"outside the roots": {withPolicy(byName, ".manifest", `{"roots": ["blocked/other"]}`, "blocked/data.json", shady),
			"denied\nblocked/data.json: data.blocked.shady is outside the roots\np.rego:1: package p is outside the roots"},

		"JSON by folder":        {withPolicy(byName, "blocked/data.json", shady), "denied"},
		"YAML by folder":        {withPolicy(byName, "blocked/data.yml", "shady: true"), "denied"},
		"at the top":            {withPolicy(byName, "data.json", `{"blocked": {"a": 1}}`, "blocked/data.yaml", "shady: true"), "denied"},
		"by folder in data/":    {withPolicy(`deny contains "no" if data.blocked.shady`, "data/blocked/data.json", shady), "denied"},
		"by folder with data/":  {withPolicy(`deny contains "no" if data.data.blocked.shady`, "data/blocked/data.json", shady), "denied"},
		"beside a package":      {withPolicy(`deny contains "no" if data.p.shady`, "p/data.json", shady), "denied"},
		"under a package":       {withPolicy(`deny contains "no" if data.p.lists.shady`, "data/p/lists.json", shady), "denied"},
		"where a rule is":       {withPolicy("shady := 1", "data/p.json", shady), "refused\np.rego:3: data.p.shady is given both"},
		"where deny would be":   {withPolicy("", "data/p/deny.json", `["no"]`), "refused\np.rego:1: a data file gives data.p.deny"},
		"given twice":           {withPolicy(byName, "data.json", `{"blocked": {"shady": 1}}`, "blocked/data.json", shady), "refused\ndata.json: another file already gives data.blocked.shady"},
		"a list at the top":     {withPolicy(byName, "data.json", `[]`), "refused\ndata.json: it must hold an object"},
		"a slip in data.yaml":   {withPolicy("", "team/data.yaml", "principals: {}\ngrnats: {}"), "refused\nteam/data.yaml:2"},
		"nothing but a slip":    {withPolicy("", "team/data.yaml", "grnats: {}"), "allowed\nteam/data.yaml: it has no key such as grants"},
		"an error in one place": {withPolicy(`deny contains "no" if { data.a.data.shady; input.nope }`, "data/a/data.json", shady), "refused\np.rego:3: input.nope"},

		"renamed by another file": {withPolicy(`deny contains "no" if { data.blocked[_][input.params.to]; data.h.n == 1 }`, "data/blocked/data.json", shady, "h/data.json", `{"n": 1}`),
			"allowed\ndata/blocked/data.json: this bundle is read as an OPA bundle"},
		"named in both ways": {withPolicy(byName+"\n"+`deny contains "no" if data.data.o.n`, "data/blocked/data.json", shady, "data/blocked/more.json", "1", "data/o/data.json", `{"n": 1}`),
			"refused\ndata/blocked/data.json: the Rego names some data as data.data.*"},

		// Release 1 loaded these.
		"under its own name":        {withPolicy(byName, "data/blocked.json", `{"blocked": {"shady": true}}`), "allowed\np.rego:3: data.blocked holds only the key"},
		"a deny among the tests":    {withPolicy("", "limit_test.rego", "package p\n"+present), "allowed\nlimit_test.rego:2: the server does not load test files"},
		"a number as text":          {withPolicy(`deny contains "no" if 900 > data.limits[input.params.to]`, "data/limits.json", `{"shady": "1,000"}`), "allowed\np.rego:3: data.limits.shady is \"1,000\", not a number"},
		"a gap among numbers":       {withPolicy(`deny contains "no" if { some row in data.rows; row.most > 9 }`, "data/rows.yaml", "- most: 1\n- most:"), "allowed\np.rego:3: data.rows[1].most is null"},
		"dates are ordered as text": {withPolicy(`deny contains "no" if "2031" > data.days[_]`, "data/days.yaml", "[2030-01-31]"), "denied"},
		"named after its file":      {withPolicy(`deny contains "no" if data.a.data.shady`, ".manifest", "{}", "data/a/data.json", shady), "denied\ndata/a/data.json: Remit names this file data.a.data"},
		"missed under that name":    {withPolicy(byName, "data/blocked/data.json", shady), "allowed\ndata/blocked/data.json: Remit names this file data.blocked.data"},
		"left unread":               {withPolicy(blindly, ".manifest", "{}", "data/lists/a.json", "{}", "lists/blocked/data.json", shady), "allowed\nlists/blocked/data.json: OPA would load this file as data.lists.blocked"},
		"a stale manifest":          {withPolicy(present, ".manifest", v0), "denied"},
		"files that are broken":     {withPolicy(present, ".manifest", "x", "data.json", "{"), "denied\n.manifest: it must be\ndata.json: OPA would load"},
		"declared in data.yaml":     {withPolicy(present, "remit.yaml", "principals: {}", "data.yaml", oneAction), "denied"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, load := range []func(bundle.Files, ...*bundle.Bundle) (*bundle.Bundle, error){bundle.Check, bundle.Load} {
				if got := verdict(t, load, c.files); !holds(got, c.want) {
					t.Errorf("got\n%s\nwant\n%s", got, c.want)
				}
			}
		})
	}
}

func TestWhatHidesARuleKeepsOnlyANewBundleOut(t *testing.T) {
	t.Parallel()
	cases := map[string]bundle.Files{
		"remit.yaml:12: it holds U+2028":                withPolicy("", "remit.yaml", oneAction+"# off:\u2028notify: {}"),
		"data/a.json:2: written out, the number 1e2000": withPolicy("", "data/a.json", "[1,\n{\"a\": 1e2000}]"),
		"p.rego:3: a line ends with CR alone":           withPolicy("# none\rdeny contains 1"),
	}
	for _, end := range "\v\f\u0085\u2028\u2029" {
		cases[fmt.Sprintf("p.rego:3: it holds %U", end)] = withPolicy("# none" + string(end) + "deny contains 1")
	}
	for problem, files := range cases {
		if got := verdict(t, bundle.Check, files); !holds(got, "refused\n"+problem) {
			t.Errorf("new: got %s, want %s", got, problem)
		}
		if got := verdict(t, bundle.Load, files); !strings.HasPrefix(got, "allowed") {
			t.Errorf("stored: got %s", got)
		}
	}
	if got := verdict(t, bundle.Check, withPolicy("# harmless\r\r\ndeny contains \"\u2028\" # so is this\f")); got != "denied\n" {
		t.Error(got)
	}
	if got := verdict(t, bundle.Check, withPolicy("", "data/a.json", "[1e999999999]")); !holds(got, "refused\ndata/a.json:1: written out") {
		t.Error(got)
	}
}

func TestADataFileMayBeLargerThanOtherFiles(t *testing.T) {
	t.Parallel()
	table := `{"shady": true}` + strings.Repeat("\n"+strings.Repeat(" ", 1023), bundle.MaxFileBytes/1024)
	if got := verdict(t, bundle.Check, withPolicy(`deny contains "no" if data.a.shady`, "data/a.json", table)); got != "denied\n" {
		t.Error(got)
	}
	if got := verdict(t, bundle.Check, withPolicy("", "data/a.json", strings.Repeat(table, 6))); !holds(got, "refused\ndata/a.json is larger than 23 MiB") {
		t.Error(got)
	}
}

func TestAnOldBuiltinIsMetered(t *testing.T) {
	t.Parallel()
	files := withPolicy(`deny["no"] { re_match(concat("", ["a{1000}" | numbers.range(1, 3000)[_]]), "a") }`, ".manifest", `{"rego_version": 0}`)
	if got := verdict(t, bundle.Check, files); !strings.Contains(got, "ran past its limit") {
		t.Error(got)
	}
}

func TestYAMLThatWouldFillTheMemoryIsRefusedBeforeItIsParsed(t *testing.T) {
	// The parser would report the bracket at its end.
	list := strings.Repeat("- 1\n", 2_000_000) + "]"
	_, err := bundle.Check(bundle.Files{"remit.yaml": []byte("principals: {a: {kind: agent}}"), "data/list.yaml": []byte(list)})
	if err == nil || !strings.Contains(err.Error(), "save it as JSON") {
		t.Errorf("got %.200v", err)
	}
}

func TestADataJSONThatNothingCouldReadStaysOutOfTheBundle(t *testing.T) {
	t.Parallel()
	folder := fstest.MapFS{}
	for name, content := range withPolicy(`deny contains "no" if data.blocked[input.params.to]`, "blocked/data.json", "{}", "web/data.json", `{"key": "theirs"}`,
		"data.json", `{"other": 1}`, "prices/data.json", "{}", "more.yaml", "# amount: data.prices[params.item]") {
		folder[name] = &fstest.MapFile{Data: content}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, folder); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(slices.Sorted(maps.Keys(must(bundle.Read(dir))))); got != "[blocked/data.json more.yaml p.rego prices/data.json remit.yaml]" {
		t.Errorf("the bundle holds %s", got)
	}
}
