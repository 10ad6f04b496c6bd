//go:build slow

package rego_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/cli"
	"github.com/remit/remit/rego"
)

// It is a slow check because building OPA takes minutes.
func TestStockOPAPassesTheSameTests(t *testing.T) {
	remit := func(args ...string) {
		var out strings.Builder
		if cli.Run(t.Context(), args, nil, &out, &out) != 0 {
			t.Fatalf("remit %v: %s", args, &out)
		}
	}
	opa := func(want string, args ...string) {
		out, err := exec.CommandContext(t.Context(), "../scripts/tool", append([]string{"opa", "test", "-v"}, args...)...).CombinedOutput()
		if err != nil || !strings.Contains(string(out), want+": PASS") {
			t.Errorf("opa test %s: %v\n%s", args, err, out)
		}
	}
	for _, name := range rego.Starters() {
		dir, out := t.TempDir(), t.TempDir()
		remit("init", dir, "--template", name)
		opa("test_tiers_add_up", dir)

		for file, text := range map[string]string{"data/limit.yaml": "1_000", "data_test.rego": "package own\ntest_data if data.limit == 1000"} {
			if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		remit("test", dir, "--for-opa", out)
		opa("test_data", out)
	}

	dir := t.TempDir()
	out := t.TempDir()
	remit("init", dir)
	for file, text := range map[string]string{".manifest": `{"rego_version": 0}`, "old_test.rego": "package old\ntest_old { re_match(`a`, `a`) }"} {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	remit("test", dir, "--for-opa", out)
	opa("test_old", "--bundle", out)
}
