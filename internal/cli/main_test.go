package cli

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/internal/tests/testbed"
)

// The tests run real processes: with this variable set, the test binary is remit.
const beRemit = "BE_REMIT"

func TestMain(m *testing.M) {
	if os.Getenv(beRemit) != "" {
		os.Exit(Main())
	}
	pgtest.Main(m)
}

// shell is a folder and an environment to run remit in.
type shell struct {
	t    *testing.T
	dir  string
	env  []string
	bank *bank.Bank
}

func newShell(t *testing.T) *shell {
	t.Helper()
	t.Parallel()
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "REMIT_") })
	return &shell{t: t, dir: t.TempDir(), env: append(env, beRemit+"=1", "GORACE=atexit_sleep_ms=0", "REMIT_GRPC_ADDR=127.0.0.1:0", "REMIT_HTTP_ADDR=127.0.0.1:0")}
}

// withBank starts a bank, and writes the payments bundle for it into the folder "bundle".
func (sh *shell) withBank(edits ...testbed.Edit) *shell {
	sh.bank = bank.New(bank.Options{Token: testbed.BankToken})
	server := httptest.NewServer(sh.bank)
	sh.t.Cleanup(server.Close)
	sh.writeBundle(testbed.Bundle(sh.t, edits...))
	return sh.with("BANK_URL="+server.URL, "BANK_TOKEN="+testbed.BankToken)
}

// devShell is a shell beside a dev server with the payments bundle.
func devShell(t *testing.T, edits ...testbed.Edit) *shell {
	t.Helper()
	sh := newShell(t).withBank(edits...)
	sh.dev("bundle", "--database-url", testbed.Database(t))
	return sh
}

func (sh *shell) with(variables ...string) *shell {
	changed := *sh
	changed.env = slices.Concat(sh.env, variables)
	return &changed
}

func (sh *shell) must(err error) {
	sh.t.Helper()
	if err != nil {
		sh.t.Fatal(err)
	}
}

func (sh *shell) write(name, content string) {
	sh.t.Helper()
	path := filepath.Join(sh.dir, name)
	sh.must(os.MkdirAll(filepath.Dir(path), 0o755))
	sh.must(os.WriteFile(path, []byte(content), 0o600))
}

func (sh *shell) writeBundle(files bundle.Files) {
	for name, content := range files {
		sh.write("bundle/"+name, string(content))
	}
}

func (sh *shell) read(name string) string {
	sh.t.Helper()
	content, err := os.ReadFile(filepath.Join(sh.dir, name))
	sh.must(err)
	return string(content)
}

func (sh *shell) paid(payments int) {
	sh.t.Helper()
	if got := sh.bank.Payments(); len(got) != payments {
		sh.t.Fatalf("the bank shows %d payments, not %d: %v", len(got), payments, got)
	}
}

// process is one run of remit.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr testbed.Log
	done           chan struct{}
}

// prepare splits line at spaces. The further arguments stay whole.
func (sh *shell) prepare(line string, args ...string) *process {
	self, err := os.Executable()
	sh.must(err)
	p := &process{t: sh.t, cmd: exec.Command(self, append(strings.Fields(line), args...)...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = sh.dir, sh.env, &p.stdout, &p.stderr
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	if err := p.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait()
	}()
	p.t.Cleanup(func() {
		p.terminate()
		<-p.done
	})
	return p
}

func (p *process) terminate() *process {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended
	return p
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) output() string { return p.stdout.String() + p.stderr.String() }

// exits waits for the process to end with this code.
func (p *process) exits(code int) *process {
	p.t.Helper()
	testbed.Eventually(p.t, "the end of "+p.cmd.String(), p.ended)
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%v exited with %d, not %d:\n%s", p.cmd.Args[1:], got, code, p.output())
	}
	return p
}

// says waits for each of the texts to be printed. Runs of spaces count as one.
func (p *process) says(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		said := func() bool { return strings.Contains(strings.Join(strings.Fields(p.output()), " "), text) }
		if testbed.Eventually(p.t, text, func() bool { return p.ended() || said() }); !said() {
			p.t.Fatalf("%v did not say %q:\n%s", p.cmd.Args[1:], text, p.output())
		}
	}
	return p
}

func (p *process) omits(text string) *process {
	p.t.Helper()
	if strings.Contains(p.output(), text) {
		p.t.Fatalf("%v said %q:\n%s", p.cmd.Args[1:], text, p.output())
	}
	return p
}

// field reads a string from the JSON that the process printed.
func (p *process) field(name string) string {
	p.t.Helper()
	var object map[string]any
	err := json.Unmarshal([]byte(p.stdout.String()), &object)
	value, ok := object[name].(string)
	if !ok {
		p.t.Fatalf("%v printed no %s (%v):\n%s", p.cmd.Args[1:], name, err, p.output())
	}
	return value
}

func (sh *shell) start(line string, args ...string) *process {
	return sh.prepare(line, args...).start()
}

// bash starts a script that has remit on its PATH.
func (sh *shell) bash(script string) *process {
	p, bin := sh.prepare(""), sh.t.TempDir()
	sh.must(os.Symlink(p.cmd.Path, filepath.Join(bin, "remit")))
	p.cmd.Path, p.cmd.Args = "/usr/bin/env", []string{"env", "bash", "-c", `PATH=$0:$PATH; ` + script, bin}
	return p.start()
}

func (sh *shell) run(code int, line string, args ...string) *process {
	sh.t.Helper()
	return sh.start(line, args...).exits(code)
}

func (sh *shell) dev(args ...string) *process {
	sh.t.Helper()
	return sh.start("dev", args...).says("Remit is ready", "--as")
}

// pay is the arguments of a payment by the payer, under its invoice as key.
func pay(invoice, cents string) string {
	return " payment.send from=ops to=acme --purpose invoices --as payer invoice=" + invoice + " cents:=" + cents + " --key " + invoice
}
