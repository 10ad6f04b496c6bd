//go:build integration || slow

package faultrun_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/tamper"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// keepCheckpoints is an auditor who asks for the signed checkpoint all the time. The function that it
// returns stops that, and gives every one that was handed out.
func (r *run) keepCheckpoints() (stop func() map[string]bool) {
	kept := map[string]bool{}
	ctx, cancel := context.WithCancel(r.t.Context())
	var auditor sync.WaitGroup
	auditor.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			// One try, and a short one: what matters is what is handed out during a fault.
			try, cancel := context.WithTimeout(signed(ctx, r.tokens["auditor"]), callersPatience)
			resp, err := remitv1.NewAuditServiceClient(r.balance()).GetCheckpoint(try, &remitv1.GetCheckpointRequest{})
			cancel()
			if err == nil {
				kept[resp.GetCheckpoint()] = true
			}
		}
	})
	return func() map[string]bool {
		cancel()
		auditor.Wait()
		return kept
	}
}

// judgeTables makes the whole lap that a short run leaves the replicas no time for.
func (r *run) judgeTables() {
	const variable = "REMIT_DATABASE_URL="
	url := r.env[slices.IndexFunc(r.env, func(v string) bool { return strings.HasPrefix(v, variable) })][len(variable):]
	keys, err := keyring.Load(r.path("remit.key"))
	must(r.t, err)
	store, err := ledger.Open(r.t.Context(), url, keys)
	must(r.t, err)
	defer store.Close()
	found, err := tamper.Examine(r.t.Context(), store, access.NewAuthority(store).Bundles)
	must(r.t, err)
	if len(found) > 0 {
		r.t.Errorf("the tables disagree with the log in %d places, such as %v", len(found), found[0])
	}
}

// judgeLog runs the check that an auditor runs, and wants the log to extend every kept checkpoint.
func (r *run) judgeLog(kept map[string]bool) {
	r.as("auditor", "export", "--out", "log.export")
	verdict := r.remit("verify", "log.export", "--key", "remit.key.pub")
	r.t.Log(verdict)
	if strings.Contains(verdict, "tampered") {
		r.t.Error("the faults were taken for tampering")
	}
	r.judgeTables()

	public, err := os.ReadFile(r.path("remit.key.pub"))
	must(r.t, err)
	keys, err := receipts.ParseKeys(string(public))
	must(r.t, err)
	export, err := os.Open(r.path("log.export"))
	must(r.t, err)
	defer export.Close()
	var log tree
	report, err := receipts.Verifier{Keys: keys, Each: log.add}.Verify(export)
	must(r.t, err)
	last := report.Checkpoint

	r.figures.add("checkpoints kept", len(kept))
	for text := range kept {
		checkpoint, err := keys.Open(text)
		must(r.t, err)
		root, err := tlog.TreeHash(min(checkpoint.Size, last.Size), &log)
		must(r.t, err)
		if checkpoint.Origin != last.Origin || checkpoint.Size > last.Size || checkpoint.Root != root {
			r.violation("lost checkpoint", "the final log of %d receipts does not extend the signed checkpoint of %d", last.Size, checkpoint.Size)
		}
	}
}

// tree is the log's Merkle tree, built again from its receipts.
type tree struct{ hashes []tlog.Hash }

func (t *tree) add(e *receipts.Entry) error {
	hashes, err := tlog.StoredHashes(e.Position, e.Body, t)
	t.hashes = append(t.hashes, hashes...)
	return err
}

func (t *tree) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	for _, i := range indexes {
		hashes = append(hashes, t.hashes[i])
	}
	return hashes, nil
}
