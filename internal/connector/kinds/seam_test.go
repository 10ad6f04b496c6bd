package kinds_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/kinds"
)

const (
	root   = "../../.."
	module = "github.com/remit/remit/"
)

// aboutOneKind are the files that may import a kind, because they have no meaning for any other.
var aboutOneKind = []string{
	// remit init --from-mcp, and remit mcp sync
	"internal/cli/init_mcp.go",
	"internal/mcpdraft/check.go",
	"internal/mcpdraft/draft.go",
	"internal/mcpdraft/folder.go",
	"internal/mcpdraft/record.go",
	"internal/mcpdraft/write.go",
	// remit init --from-openapi
	"internal/openapi/query.go",
	"internal/openapi/signin.go",
}

// waysToTellKindsApart lists where a file imports a kind's package, which any type switch needs, or
// reads or compares a kind's name.
func waysToTellKindsApart(source []byte) []string {
	file := must(parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution))
	var found []string
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ImportSpec:
			path := must(strconv.Unquote(node.Path.Value))
			if slices.ContainsFunc(kinds.All, func(kind connector.Kind) bool { return reflect.TypeOf(kind).Elem().PkgPath() == path }) {
				found = append(found, "imports "+strings.TrimPrefix(path, module))
			}
		case *ast.SelectorExpr:
			// kinds.PinnedKey is how a call is stored.
			if name := node.Sel.Name; name == "BundleKey" || name == "PinnedKey" && !isNamed(node.X, "kinds") {
				found = append(found, "reads "+name)
			}
		case *ast.BinaryExpr:
			if (node.Op == token.EQL || node.Op == token.NEQ) && (isNamed(node.X, "Noun") || isNamed(node.Y, "Noun")) {
				found = append(found, "compares Noun")
			}
		}
		return true
	})
	return found
}

func isNamed(e ast.Expr, name string) bool {
	if selector, ok := e.(*ast.SelectorExpr); ok {
		e = selector.Sel
	}
	identifier, ok := e.(*ast.Ident)
	return ok && identifier.Name == name
}

func TestOnlyItsOwnFolderNamesAKind(t *testing.T) {
	tree := os.DirFS(root)
	var excused []string
	err := fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (filepath.Dir(path) == "internal/connector" || entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		for _, way := range waysToTellKindsApart(must(fs.ReadFile(tree, path))) {
			if slices.Contains(aboutOneKind, path) {
				excused = append(excused, path)
			} else {
				t.Errorf("%s %s; give connector.Kind or its Traits a way to say what differs", path, way)
			}
		}
		return nil
	})
	if err != nil || !slices.Equal(excused, aboutOneKind) {
		t.Errorf("of the files that may name a kind, only %q do: %v", excused, err)
	}
}

func TestNamingAKindIsNoticed(t *testing.T) {
	for source, want := range map[string]string{
		`import "` + module + `internal/connector/sqlconn"`: "imports internal/connector/sqlconn",
		`var _ = target.Kind.Traits().BundleKey == "http"`:  "reads BundleKey",
		`var _ = traits.PinnedKey`:                          "reads PinnedKey",
		`var _ = traits.Noun != "an MCP target"`:            "compares Noun",
	} {
		if got := waysToTellKindsApart([]byte("package p\n" + source)); !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}
