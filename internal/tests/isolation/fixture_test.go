package isolation

import (
	"flag"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
)

func TestMain(m *testing.M) {
	must(0, flag.Set("rapid.seed", "1"))
	must(0, flag.Set("rapid.checks", "200"))
	pgtest.Main(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type mapping = map[string]any

var fullText = string(must(os.ReadFile("testdata/full.yaml")))

// full is a folder of billing's that uses every key which names something.
func full() mapping {
	var folder mapping
	must(0, yaml.Unmarshal([]byte(fullText), &folder))
	return folder
}

// set writes a value at a path of keys with slashes between them. In a list, it goes into the first item.
func set(into mapping, path string, value any) {
	key, rest, deeper := strings.Cut(path, "/")
	if !deeper {
		into[key] = value
		return
	}
	inner := into[key]
	if list, isList := inner.([]any); isList && len(list) > 0 {
		inner = list[0]
	}
	below, isMapping := inner.(mapping)
	if !isMapping {
		below = mapping{}
		into[key] = below
	}
	set(below, rest, value)
}

func filesOf(folder mapping) bundle.Files {
	return bundle.Files{"remit.yaml": must(yaml.Marshal(folder)), "payments.rego": []byte("package payments\n\nallow := true\n")}
}

// others gives the root and payroll, each with one of everything that a folder could name. The root's
// issuer puts people in any group, so no name is refused merely for being unknown.
func others(t testing.TB) map[string]bundle.Files {
	named := func(prefix string) []byte {
		return []byte(strings.NewReplacer("    teams: [billing]\n", "", "billing", prefix, "BILLING", strings.ToUpper(prefix), `actions: ["*"]`, "actions: ["+prefix+".*]").Replace(fullText))
	}
	root := tb.Root(t, tb.File("issuer.yaml", "issuers: {sso: {url: 'https://sso.example.com', audience: remit, kind: human, groups: groups}}"),
		tb.File("payments.rego", "package payments\n\nallow := true\n"), tb.File("roots.rego", "package roots\n\nallow := true\n"))
	root["core.yaml"] = named("core")
	payroll := tb.Folder(t, "payroll", tb.File("wages.rego", "package wages\n\nallow := true\n"), tb.File("data/salaries.json", `{"top": 9}`))
	payroll["more.yaml"] = []byte(strings.ReplaceAll(string(named("payroll")), "payroll.", "payroll.x"))
	return map[string]bundle.Files{"": root, "payroll": payroll}
}

// check compiles the whole bundle afresh, so that a part which is the same was not merely taken over.
func check(t testing.TB, billing bundle.Files) (*bundle.Bundle, error) {
	parts := others(t)
	parts["billing"] = billing
	return bundle.Check(bundle.Join(parts))
}
