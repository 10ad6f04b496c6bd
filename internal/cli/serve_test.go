package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/conntest"
	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/internal/tests/testbed"
)

// production is a shell with a database, a key file and a bundle.
func production(t *testing.T) *shell {
	t.Helper()
	return newShell(t).withBank().withDatabase()
}

func (sh *shell) withDatabase() *shell {
	sh.t.Helper()
	sh = sh.with("REMIT_DATABASE_URL="+pgtest.URL(sh.t), "REMIT_KEY_FILE=remit.key")
	sh.run(exitOK, "key new remit.key")
	return sh
}

// serve starts a replica, and returns a shell that is pointed at it.
func (sh *shell) serve(flags string) (*shell, *process) {
	sh.t.Helper()
	p := sh.start("serve "+flags).says(`"msg":"serving"`, `"version"`)
	return sh.with("REMIT_ADDR=" + p.logs()[0]["grpc"].(string)), p
}

func (p *process) logs() (records []map[string]any) {
	p.t.Helper()
	for line := range strings.Lines(p.stderr.String()) {
		var record map[string]any
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			p.t.Fatalf("a line of the log is not JSON: %s", line)
		}
		records = append(records, record)
	}
	return records
}

func (sh *shell) tokenFrom(line string) *shell {
	sh.t.Helper()
	return sh.with("REMIT_TOKEN=" + sh.run(exitOK, line).stdout.String())
}

func TestServeBootstrapApplyAndDrain(t *testing.T) {
	sh := production(t)
	key := sh.read("remit.key")
	if sh.run(exitUsage, "key new remit.key"); sh.read("remit.key") != key {
		t.Fatal("the key was overwritten")
	}
	sh.run(exitOK, "migrate")
	sh, replica := sh.with("REMIT_ALLOW_ENV=BANK_URL,BANK_TOKEN").serve("")
	sh.run(exitUsage, "bootstrap bundle --principal operater").says(`"operator"`)
	first := sh.run(exitOK, "bootstrap bundle --principal operator --json").omits("warning: no live grant")
	operator := sh.with("REMIT_TOKEN=" + first.field("token"))

	operator.run(exitOK, "apply bundle").says("already active")
	sh.write("bundle/more.yaml", "principles: {}\n")
	operator.run(exitUsage, "apply bundle").says("more.yaml:1")
	sh.write("bundle/more.yaml", "principals: {newcomer: {kind: agent}}\n")
	operator.run(exitError, "apply bundle --if-active stale").says(first.field("digest"))
	operator.run(exitUsage, "apply bundle --if-active=")
	operator.run(exitOK, "apply bundle --if-active", first.field("digest")).says("in place of")

	operator.run(exitOK, "token revoke", first.field("tokenId"))
	sh.run(exitOK, "bootstrap --principal newcomer").says("warning: no live grant")
	payer := sh.tokenFrom("bootstrap --principal operator").tokenFrom("token create payer")

	release := make(chan struct{})
	sh.bank.Fail(bank.Hold(release))
	payment := payer.start(ownPayment + "invoice=1 cents:=100 --key 1")
	testbed.Eventually(t, "the request", func() bool { return len(sh.bank.Requests()) == 1 })
	replica.terminate().says("draining")
	sh.bank.HideRecords(true) // so only the reply to the drained attempt can end the intent
	close(release)
	replica.exits(exitOK).says("stopped").omits(testbed.BankToken).logs()
	<-payment.done

	payer, _ = payer.serve("--allow-env BANK_*")
	payer.run(exitOK, "list").says("SUCCEEDED")
	sh.paid(1)
}

func TestServeGivesABundleOnlyWhatItsSettingsAllow(t *testing.T) {
	sh := production(t)
	sh, _ = sh.serve("--allow-env BANK_URL --allow-dir .")
	for i, c := range []struct{ reference, message string }{
		{"BANK_TOKEN", "does not let a bundle read"},
		{"file:" + sh.dir + "/remit.key", "never given to a bundle"},
	} {
		sh.writeBundle(testbed.Bundle(t, testbed.Replace("${BANK_TOKEN}", "${"+c.reference+"}")))
		invoice := string(rune('a' + i))
		sh.tokenFrom("bootstrap bundle --principal payer").start(ownPayment+"cents:=1 invoice="+invoice, "--key", invoice).says(c.message)
	}
	if requests := sh.bank.Requests(); len(requests) != 0 {
		t.Errorf("the bank got %v", requests)
	}
}

func TestServeRefusesBadSettings(t *testing.T) {
	sh := production(t)
	// No machine has this address, so even a broken check would open nothing: it would fail to bind.
	for _, flag := range []string{"--grpc-addr", "--http-addr"} {
		sh.run(exitError, "serve", flag, "192.0.2.1:7400").says("refusing to serve plain text", "--allow-plaintext").omits("bind")
	}
	for variable, message := range map[string]string{
		"REMIT_DATABASE_URL=":       "give --database-url",
		"REMIT_KEY_FILE=":           "remit key new",
		"REMIT_KEY_FILE=absent":     "no such file",
		"REMIT_RATE=fast":           "REMIT_RATE",
		"REMIT_RATE=NaN":            "--rate",
		"REMIT_MAX_IN_FLIGHT=0":     "1 or more",
		"REMIT_TLS_CERT=tls.crt":    "both --tls-cert and --tls-key",
		"REMIT_ALLOW_DIR=absent":    "not a folder",
		"REMIT_ALLOW_ENV=[":         "--allow-env",
		"REMIT_PUBLIC_URL=remit:80": "whole URL",
		"REMIT_REDIS_SENDERS=asker": "needs --relay-redis",
	} {
		sh.with(variable).run(exitUsage, "serve").says(message)
	}
}

func TestServeOverMutualTLS(t *testing.T) {
	sh := production(t)
	pair, _ := conntest.MutualTLS(t)
	stranger, _ := conntest.MutualTLS(t)
	sh.write("tls.crt", pair.Cert)
	sh.write("tls.key", pair.Key)
	sh.write("stranger.crt", stranger.Cert)
	sh, _ = sh.tokenFrom("bootstrap bundle --principal payer").serve("--tls-cert tls.crt --tls-key tls.key --client-ca tls.crt --require-client-cert")
	const identity = " --client-cert tls.crt --client-key tls.key"
	sh.run(exitOK, "actions --ca tls.crt"+identity).says("payment.send")
	sh.run(exitError, "actions --ca stranger.crt"+identity).says("unknown authority")
	sh.run(exitError, "actions --ca tls.crt").says("no answer")
	sh.run(exitError, "actions").says("no answer")
}
