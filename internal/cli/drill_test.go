package cli_test

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/cli"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/drill"
	"github.com/remit/remit/internal/tests/testbed"
)

func TestDrill(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, args     string
		dedupes        bool
		code, payments int
		words          string
	}{
		{"asks first", "payment.send", true, 2, 0, "no terminal to confirm on; give --yes"},
		{"holds", "payment.send --yes", true, 0, 4, "Every trial held."},
		{"is broken", "payment.send --yes", false, 1, 4, "does not honour the key"},
		{"as JSON", "payment.send --yes --json --only repeat", true, 0, 1, `"verdict":"held"`},
		{"no such action", "payment.sent --yes", true, 2, 0, `did you mean "payment.send"`},
		{"bad params", "payment.send --yes memo=x", true, 2, 0, "declares no such field"},
		{"no trial named", "payment.send --yes --only=", true, 2, 0, "--only is empty"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			b, dir := bank.New(bank.Options{Dedupe: c.dedupes}), t.TempDir()
			target := httptest.NewServer(b)
			defer target.Close()
			files := testbed.Bundle(t, testbed.Recovery("dedupe: 1h"), testbed.Replace("${BANK_URL}", target.URL), testbed.Replace(`Authorization: "Bearer ${BANK_TOKEN}"`, ""))
			for name, content := range files {
				if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			var stdout, stderr strings.Builder
			args := append([]string{"drill", dir}, strings.Fields(c.args+" invoice={trial} from=ops to=acme cents:=5 --watch 1ms")...)
			code := cli.Run(t.Context(), args, strings.NewReader("yes\n"), &stdout, &stderr)
			if all := stderr.String() + stdout.String(); code != c.code || len(b.Payments()) != c.payments || !strings.Contains(all, c.words) {
				t.Errorf("exit code %d after %d payments:\n%s", code, len(b.Payments()), all)
			}
			var report drill.Report
			if strings.Contains(c.args, "--json") && (json.Unmarshal([]byte(stdout.String()), &report) != nil || report.Results[0].IntentID != b.Payments()[0].Reference) {
				t.Errorf("the report is %s", stdout.String())
			}
		})
	}
}
