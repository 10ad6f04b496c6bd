package cli

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/server"
)

// suggested runs the command that a dev server says to try.
func (sh *shell) suggested(dev *process) *process {
	sh.t.Helper()
	_, line, _ := strings.Cut(dev.stdout.String(), "\n  remit ")
	return sh.run(exitOK, line)
}

func TestDevWithNoFolderSurvivesARestart(t *testing.T) {
	sh := newShell(t)
	sh.run(exitUsage, "list --as payer").says("run `remit dev`")
	dev := sh.dev()
	sh.suggested(dev).says("State SUCCEEDED")
	id := sh.run(exitWaiting, "execute --json"+pay("2", "90000")).field("id")
	tokens, key := sh.read(".remit/tokens.json"), sh.read(".remit/verifier.key")
	dev.terminate().exits(exitOK)
	if addrs := dataFolder(filepath.Join(sh.dir, ".remit")).addrs(); len(addrs) != 0 {
		t.Fatalf("still listed: %v", addrs)
	}

	sh.dev()
	if sh.read(".remit/tokens.json") != tokens || sh.read(".remit/verifier.key") != key {
		t.Error("the tokens or the key changed")
	}
	sh.run(exitOK, "get --as payer", id).says("AWAITING_APPROVAL")
}

func TestTheDocumentedBundleRunsUnchanged(t *testing.T) {
	sh := newShell(t).with("BANK_TOKEN=secret")
	files, err := bundle.Read("../../examples/payments")
	sh.must(err)
	const documented = "127.0.0.1:9090"
	listener, err := net.Listen("tcp", documented)
	if err != nil {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		sh.must(err)
		t.Logf("%s is taken, so the bank's address is changed in the bundle", documented)
		files["remit.yaml"] = []byte(strings.Replace(string(files["remit.yaml"]), documented, listener.Addr().String(), 1))
	}
	sh.bank = bank.New(bank.Options{Token: "secret", Dedupe: true})
	defer demo.Serve(listener, sh.bank)()
	sh.writeBundle(files)
	sh.suggested(sh.dev("bundle", "--database-url", pgtest.URL(t), "--data", "state")).says("payment.send")
	sh.bank.Fail(bank.LoseReply)
	sh.with("REMIT_DATA=state").run(exitOK, "execute"+pay("1", "100"))
	sh.paid(1)
}

func TestInitThenDevWithTheBank(t *testing.T) {
	sh := newShell(t)
	sh.run(exitUsage, "init bundle --template paymnets").says("payments")
	sh.run(exitOK, "init bundle").says("remit dev bundle --bank 127.0.0.1:9090")
	edited := strings.Replace(sh.read("bundle/remit.yaml"), "http://127.0.0.1:9090", "${BANK_URL}", 1)
	sh.write("bundle/remit.yaml", edited)
	if sh.run(exitUsage, "init bundle").says("exists"); sh.read("bundle/remit.yaml") != edited {
		t.Fatal("init overwrote a file")
	}
	sh.dev("bundle", "--bank", "127.0.0.1:0", "--database-url", pgtest.URL(t))
	sh.run(exitOK, "execute"+pay("1", "100"))
}

func TestDevReloadsAndKeepsTheLastGoodBundle(t *testing.T) {
	sh := newShell(t).withBank()
	sh.write("bundle/more.yaml", "principles: {}\n")
	sh.run(exitUsage, "dev bundle").says("more.yaml:1")
	sh.run(exitUsage, "dev bundle --data bundle/data").says("part of the bundle")
	sh.must(os.Remove(filepath.Join(sh.dir, "bundle/more.yaml")))
	dev := sh.dev("bundle", "--database-url", pgtest.URL(t))

	sh.write("bundle/more.yaml", "\n\nprinciples: {}\n")
	dev.says("Keeping the last good bundle", "more.yaml:3")
	sh.run(exitOK, "execute"+pay("1", "100"))

	sh.write("bundle/more.yaml", "principals: {newcomer: {kind: agent}}\n")
	// A slow disk can show the file empty for a while, and that is a bundle too.
	dev.says("Reloaded: bundle " + sh.run(exitOK, "check bundle --json").field("digest"))
	sh.run(exitOK, "actions --as newcomer").says("no right")
	sh.paid(1)
}

func TestDevServersThatStartTogetherShareOneFolder(t *testing.T) {
	sh := newShell(t)
	servers := []*process{sh.start("dev --json"), sh.start("dev --json"), sh.start("dev --json")}
	var id string
	for _, dev := range servers {
		if dev.says("}").field("bank") != servers[0].field("bank") {
			t.Error("two servers have different banks")
		}
		got := sh.run(exitOK, "execute --json"+pay("1", "100"), "--addr", dev.field("grpc")).field("id")
		if id != "" && got != id {
			t.Errorf("one key gave %s and %s", id, got)
		}
		id = got
	}
	servers[0].terminate().exits(exitOK)
	servers[2].terminate().exits(exitOK)
	if listed := sh.run(exitOK, "token list --principal payer --as operator").output(); strings.Count(listed, "payer") != 1 {
		t.Errorf("the payer has more than one token:\n%s", listed)
	}
}

func TestDevGivesABundleFilesButNothingOfItsOwn(t *testing.T) {
	const config = "/Library/Application Support" // where macOS has it, whatever the variables say
	for reference, allowed := range map[string]bool{
		"file:DIR" + config + "/remit/logins/a.json": false,
		"file:DIR/token": true, "file:DIR/.remit/signing.key": false, "file:DIR/.remit/tokens.json": false, "REMIT_HTTP_ADDR": false,
	} {
		t.Run(reference, func(t *testing.T) {
			sh := newShell(t)
			sh = sh.withBank(testbed.Replace("${BANK_TOKEN}", "${"+strings.Replace(reference, "DIR", sh.dir, 1)+"}"))
			sh = sh.with("HOME="+sh.dir, "XDG_CONFIG_HOME="+sh.dir+config)
			sh.write("token", testbed.BankToken+"\n")
			sh.write(config+"/remit/logins/a.json", testbed.BankToken)
			sh.dev("bundle", "--database-url", pgtest.URL(t))
			if allowed {
				sh.run(exitOK, "execute"+pay("1", "100"))
				return
			}
			sh.start("execute" + pay("1", "100")).says("never given to a bundle")
			if requests := sh.bank.Requests(); len(requests) != 0 {
				t.Errorf("the bank got %v", requests)
			}
		})
	}
}

func TestAListenerOnEveryInterfaceIsReachedOnLoopback(t *testing.T) {
	t.Parallel()
	for addr, want := range map[string]string{"[::]:7": "127.0.0.1:7", "0.0.0.0:7": "127.0.0.1:7", "[::1]:7": "[::1]:7"} {
		if got := server.Reachable(addr); got != want {
			t.Errorf("%s: got %s, want %s", addr, got, want)
		}
	}
}
