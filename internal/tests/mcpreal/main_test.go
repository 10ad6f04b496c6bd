//go:build integration

package mcpreal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/cli"
	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/server"
)

// With this as its first argument, the test binary is remit.
const beRemit = "be-remit"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == beRemit {
		os.Args = os.Args[1:]
		os.Exit(cli.Main())
	}
	pgtest.Main(m)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// installed gives the whole path of a program in testdata.
func installed(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	check(t, err)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; install it with: .ci/run mcp_clients", err)
	}
	return path
}

// draft makes a bundle from an MCP server's URL or command. It makes only the edits that the draft
// asks of an operator: it agrees that the reads only read, and lets some actions go unattended.
func draft(t testing.TB, target string, unattended ...string) bundle.Files {
	t.Helper()
	folder := t.TempDir()
	var output strings.Builder
	code := cli.Run(t.Context(), []string{"init", folder, "--from-mcp", target}, nil, &output, &output)
	if code != 0 || strings.Contains(output.String(), "Left out") {
		t.Fatalf("init exited with %d:\n%s", code, &output)
	}
	files, err := bundle.Read(folder)
	check(t, err)
	for name, content := range files {
		files[name] = []byte(strings.ReplaceAll(string(content), "# read_only: true", "read_only: true"))
	}
	testbed.Replace("unattended := set()", `unattended := {"`+strings.Join(unattended, `", "`)+`"}`)(t, files)
	return files
}

// serve starts a Remit that may run the target, if that is a command.
func serve(t testing.TB, options testbed.Options, target string) *testbed.Bed {
	t.Helper()
	options.Configure = func(c *server.Config) { c.Secrets.Commands = []string{target} }
	return testbed.New(t, options)
}

func mcpURL(bed *testbed.Bed) string { return "http://" + bed.HTTPAddr() + "/mcp" }
