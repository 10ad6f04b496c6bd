//go:build integration

package server_test

import (
	"bytes"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/replica"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
	"github.com/remit/remit/server"
)

// litewitness is the real one, with its key in an ssh-agent of its own.
type litewitness struct {
	t             *testing.T
	dir, url, key string
}

func startLitewitness(t *testing.T) *litewitness {
	w := &litewitness{t: t, dir: t.TempDir()}
	socket := filepath.Join(w.dir, "agent")
	w.start("ssh-agent", "-D", "-a", socket)
	w.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
	tb.Eventually(t, "the agent", func() bool {
		return exec.Command("env", "SSH_AUTH_SOCK="+socket, "ssh-add", filepath.Join(w.dir, "key")).Run() == nil
	})
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	addr := free.Addr().String()
	free.Close()
	fingerprint := strings.Fields(w.run("ssh-keygen", "-l", "-f", "key.pub"))[1]
	log := w.start("litewitness", "-name", "notary.example.com", "-db", "witness.db", "-ssh-agent", socket, "-listen", addr, "-key", fingerprint)
	tb.Eventually(t, "the witness", func() bool {
		w.key = regexp.MustCompile(`notary\.example\.com\+[0-9a-f]{8}\+[A-Za-z0-9+/]+`).FindString(log.String())
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil && w.key != ""
	})
	w.url = "http://" + addr
	return w
}

func (w *litewitness) start(name string, args ...string) *tb.Log {
	cmd, log := exec.CommandContext(w.t.Context(), name, args...), &tb.Log{}
	cmd.Dir, cmd.Stderr = w.dir, log
	must(0, cmd.Start())
	w.t.Cleanup(func() { _ = cmd.Wait() })
	return log
}

func (w *litewitness) run(name string, args ...string) string {
	cmd := exec.Command(name, args...)
	cmd.Dir = w.dir
	said, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", name, err, said)
	}
	return string(said)
}

func (w *litewitness) trust(origin, key string) {
	w.run("witnessctl", "add-log", "-db", "witness.db", "-origin", origin)
	w.run("witnessctl", "add-key", "-db", "witness.db", "-origin", origin, "-key", key)
}

// fork copies a bed's database.
func fork(t *testing.T, bed *tb.Bed) string {
	url := pgtest.URL(t)
	dump := exec.Command("sh", "-c", `pg_dump "$0" | psql -q -v ON_ERROR_STOP=1 "$1"`, bed.DatabaseURL, url)
	if said, err := dump.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	return url
}

func TestLitewitnessCosignsOneLogAndRefusesItsFork(t *testing.T) {
	t.Parallel()
	w := startLitewitness(t)
	bed := tb.New(t, tb.Options{}, witnessAt(w.url+"/", w.key))
	check := audit.Check{Keys: must(receipts.ParseKeys(bed.PublicKey)), Witnesses: []receipts.Witness{must(receipts.ParseWitness(w.key))}}
	verify := func(r *tb.Replica) error {
		_, err := audit.Verify(t.Context(), bytes.NewReader(must(tb.Export(t.Context(), r.As("auditor").Audit, &remitv1.ExportRequest{}))), check)
		return err
	}
	problem := func(r *tb.Replica) string { return witnessed(t, r.As("auditor")).GetWitnesses()[0].GetProblem() }
	bed.As("payer").Execute(tb.Payment("both", 1))
	wantLines(t, []string{problem(bed.Replica)}, "its operator must add")
	w.trust(witnessed(t, bed.As("auditor")).GetOrigin(), bed.PublicKey)
	second := bed.Start()
	together(8, func(i int) {
		r := []*tb.Replica{bed.Replica, second}[i%2]
		r.As("payer").Execute(tb.Payment(fmt.Sprint(i), 1))
		if err := verify(r); err != nil {
			t.Errorf("with two replicas: %v", err)
		}
	})

	bed.As("operator") // so that the fork has its token
	copied := fork(t, bed)
	bed.As("payer").Execute(tb.Payment("shown to nobody", 9000))
	must(0, verify(bed.Replica))
	forked := bed.Start(func(c *server.Config) { c.DatabaseURL = copied })
	// The fork is first shorter than what the witness has seen, then as long, and then longer.
	for n := range 8 {
		if err := verify(forked); err == nil || !strings.Contains(err.Error(), "no good cosignature") {
			t.Fatalf("after %d exports, the fork verifies with %v", n, err)
		}
		wantLines(t, []string{problem(forked)}, "forked or rolled back")
	}
	tb.Is(t, forked.As("payer").Execute(tb.Payment("goes on", 1)), succeeded)
	wantLines(t, []string{fmt.Sprint(must(forked.As("auditor").Audit.ListBreaks(t.Context(), &remitv1.ListBreaksRequest{})))}, "witness_refused", "forked or rolled back")

	wary := bed.Start(func(c *server.Config) { c.DatabaseURL, c.FreezeOnTamper = copied, true })
	problem(wary)
	tb.Eventually(t, "a freeze for the fork", func() bool {
		return len(must(wary.As("operator").Authority.ListFreezes(t.Context(), &remitv1.ListFreezesRequest{})).GetPreviews()) == 1
	})
	wary.Stop(tb.Patience)

	// A restore is an open fork. It needs the witness's operator to agree.
	forked.Stop(tb.Patience)
	owner := must(replica.Open(t.Context(), replica.Config{DatabaseURL: copied, Keys: bed.Keys}))
	_, _, err := owner.Reconciling.MarkRestored(t.Context(), time.Time{})
	owner.Close(t.Context())
	must(0, err)
	restored := bed.Start(func(c *server.Config) { c.DatabaseURL = copied })
	wantLines(t, []string{problem(restored)}, "its operator must add")
	w.trust(witnessed(t, restored.As("auditor")).GetOrigin(), bed.PublicKey)
	must(0, verify(restored))
}
