package cli

import (
	"io"
	"log/slog"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/demo"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/conntest"
)

func TestDemo(t *testing.T) {
	p := newShell(t).run(exitOK, "demo").says(
		"2 payments to initech", "UNKNOWN -> SUCCEEDED", "1 payment to acme", "UNKNOWN -> EXECUTING -> SUCCEEDED", "DUPLICATE of in_",
		"refused, OWN_INTENT", "1 payment to hooli", "DENIED: no live grant", "readback - SUCCEEDED", "books agree",
		"UNKNOWN -> SUCCEEDED. Shipping: FAILED", "Shop: reserve, charge, refund, release.")
	if lines := strings.Count(p.output(), "\n"); lines > 50 {
		t.Errorf("%d lines are more than a screen", lines)
	}
}

func TestDemoFailsWhenTheBooksDisagree(t *testing.T) {
	t.Parallel()
	b := demo.NewBank()
	b.Book(bank.Payment{Reference: "stray", To: "acme", Cents: 1})
	cmd := demoAgainst(b)
	cmd.SetOut(io.Discard)
	cmd.SetContext(t.Context())
	var stderr strings.Builder
	if code := report(&stderr, cmd.RunE(cmd, nil)); code != exitError || !strings.Contains(stderr.String(), "books disagree") {
		t.Errorf("exit code %d: %s", code, &stderr)
	}
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	t.Parallel()
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) || cmd.Short == "" {
			t.Errorf("%s lacks an example or a summary", cmd.CommandPath())
		}
		for _, word := range strings.Fields(cmd.Example) {
			name, isFlag := strings.CutPrefix(strings.Split(word, "=")[0], "--")
			if isFlag && !cmd.HasSubCommands() && strings.Count(cmd.Example, "remit ") == strings.Count(cmd.Example, cmd.CommandPath()) && cmd.Flag(name) == nil {
				t.Errorf("the example of %s has the unknown flag --%s", cmd.CommandPath(), name)
			}
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(rootCommand(io.Discard))
}

func TestMistypedCommandsAreUsageErrors(t *testing.T) {
	sh := newShell(t)
	sh.run(exitUsage, "exec").says("execute")
	sh.run(exitUsage, "grant lst").says("remit grant --help")
	sh.run(exitUsage, "version --jsno")
	sh.run(exitUsage, "completion bsh")
}

func TestVersionIsWhatGoRecorded(t *testing.T) {
	sh := newShell(t)
	build, _ := debug.ReadBuildInfo()
	for _, line := range []string{"version", "--version", "version --json"} {
		sh.run(exitOK, line).says(build.Main.Version, build.GoVersion)
	}
}

func TestCompletion(t *testing.T) {
	sh := newShell(t).with("REMIT_DATA=state")
	sh.write("state/tokens.json", `{"payer": "remit_secret", "auditor": "remit_secret"}`)
	for line, offered := range map[string]string{
		"grant": "who-can", "execute --as": "auditor payer", "verify --state": "awaiting-approval", "init --template": "refunds",
	} {
		sh.run(exitOK, "__complete "+line, "").says(offered).omits("remit_secret")
	}
	// bash-completion, which is not installed everywhere, would supply the function that reads the line.
	sh.bash(`source <(remit completion bash)
		_get_comp_words_by_ref() { words=(remit grant who) cword=2 cur=who prev=grant; }
		__start_remit; echo "${COMPREPLY[@]}"`).says("who-can")
}

func TestARenewedCertificateIsServedAndABrokenOneIsNot(t *testing.T) {
	sh := newShell(t)
	r := &renewable{files: serverTLS{cert: filepath.Join(sh.dir, "crt"), key: filepath.Join(sh.dir, "key")}, log: slog.New(slog.DiscardHandler)}
	served := func() string {
		r.readAt = time.Time{}
		certificate, err := r.get(nil)
		sh.must(err)
		return certificate.Leaf.Subject.CommonName
	}
	first, _ := conntest.MutualTLS(t)
	second, _ := conntest.MutualTLS(t)
	sh.write("crt", first.Cert)
	sh.write("key", first.Key)
	before := served()
	if sh.write("crt", second.Cert); served() != before {
		t.Error("half of a renewal was served")
	}
	if sh.write("key", second.Key); served() == before {
		t.Error("the renewal was not noticed")
	}
}
