//go:build integration

// These tests need Node, curl and grpcurl, and `npm ci && npm run build` in this folder.
package typescript_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/remit/remit/internal/cli"
	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/internal/tests/testbed"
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

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEachExampleAsksTwiceAndPaysOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		runs    int
		command []string
		says    string
	}{
		"curl":           {2, []string{"../shell/curl.sh"}, "settled"},
		"grpcurl":        {2, []string{"../shell/grpcurl.sh"}, "settled"},
		"grpc":           {2, []string{"node", "dist/grpc.js"}, "STATE_"},
		"mcp over http":  {1, []string{"node", "dist/mcp.js"}, "tools: payment_send remit_wait"},
		"mcp over stdio": {1, []string{"node", "dist/mcp.js", absolute(t, os.Args[0]), beRemit, "mcp"}, "tools: payment_send remit_wait"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// With no business key, only the idempotency key stands between a repeat and a second payment.
			bed := testbed.New(t, testbed.Options{}, testbed.Replace("    once_per: params.invoice\n", ""))
			var output strings.Builder
			for range c.runs {
				cmd := exec.CommandContext(t.Context(), c.command[0], c.command[1:]...)
				cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "REMIT_ADDR=" + bed.GRPCAddr(), "REMIT_URL=http://" + bed.HTTPAddr(), "REMIT_TOKEN=" + bed.Token("payer")}
				cmd.Stdout, cmd.Stderr = &output, &output
				if err := cmd.Run(); err != nil {
					t.Fatalf("%v:\n%s", err, &output)
				}
			}
			if len(regexp.MustCompile(`(STATE_|"state":")SUCCEEDED`).FindAllString(output.String(), -1)) != 2 || !strings.Contains(output.String(), c.says) {
				t.Errorf("it did not succeed twice and say %q:\n%s", c.says, &output)
			}
			bed.Paid(1, 1)
		})
	}
}
