package server_test

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/localpg"
	"github.com/remit/remit/internal/replica"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// toPayee pays each payee once, since the payee is what the bank's records show of a business key.
func toPayee(payee string, cents int64) *remitv1.Proposal {
	return withParam(tb.Payment(payee, cents), "to", payee)
}

func TestNoSecondEffectAfterARestoreFromBackup(t *testing.T) {
	t.Parallel()
	cluster := must(localpg.Start(t.Context(), localpg.Options{}))
	t.Cleanup(func() { _ = cluster.Stop() })
	run := func(tool string, args ...string) {
		t.Helper()
		if out, err := exec.Command(cluster.Bin(tool), args...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", tool, err, out)
		}
	}
	edits := []tb.Edit{
		tb.Replace("once_per: params.invoice", "once_per: params.to"), tb.Recovery(tb.Fence), tb.Timeout("5s"),
		tb.Budgets("[{unit: EUR, amount: 200000, per: total}]"),
	}
	bed := tb.New(t, tb.Options{DatabaseURL: must(cluster.CreateDatabase(t.Context(), "lost"))}, append(edits, inventory(""))...)
	for _, principal := range []string{"operator", "auditor", "approver-a", "approver-b"} {
		bed.Token(principal)
	}
	payer := bed.As("payer")
	payer.Execute(toPayee("before", 1000))
	sent, unsent, unapproved := payer.Propose(toPayee("sent", 2000)), payer.Propose(toPayee("unsent", 4000)), payer.Execute(toPayee("unapproved", 60000))

	backup := filepath.Join(t.TempDir(), "backup")
	run("pg_dump", "--format=custom", "--file", backup, bed.DatabaseURL)
	tb.Is(t, payer.ExecuteID(sent.GetId(), tb.Patience), succeeded)
	forgotten := tb.Is(t, payer.Execute(toPayee("forgotten", 8000)), succeeded)
	bed.Bank.Fail(bank.Processing)
	working := tb.Is(t, payer.Execute(toPayee("working", 16000)), processing)
	bed.Paid(4, 4)
	bed.Kill()

	bed.DatabaseURL = must(cluster.CreateDatabase(t.Context(), "restored"))
	run("pg_restore", "--dbname", bed.DatabaseURL, backup)
	owner := must(replica.Open(t.Context(), replica.Config{DatabaseURL: bed.DatabaseURL, Keys: bed.Keys}))
	if _, marked, err := owner.Reconciling.MarkRestored(t.Context(), time.Time{}); marked != 3 || err != nil {
		t.Fatalf("%d marked, %v", marked, err)
	}
	owner.Close(t.Context())
	bed.Replica = bed.Start()
	payer, operator := bed.As("payer"), bed.As("operator").Audit

	// Readback goes on, and nothing else does.
	payer.Await(sent.GetId(), succeeded)
	payer.Await(unapproved.GetId(), awaiting)
	payer.Await(unsent.GetId(), approved)
	tb.Is(t, payer.ExecuteID(unsent.GetId(), 0), approved, "RESTORING")
	for _, p := range []*remitv1.Proposal{toPayee("forgotten", 8000), withKey(toPayee("forgotten", 8000), "plan-2")} {
		_, err := payer.Intents.Execute(t.Context(), tb.Executing(p, 0))
		tb.Refused(t, err, codes.Unavailable, "RESTORING")
	}
	_, err := operator.FinishRestore(t.Context(), &remitv1.FinishRestoreRequest{})
	if tb.Refused(t, err, codes.FailedPrecondition, "NO_INVENTORY"); !strings.Contains(err.Error(), "once_per") {
		t.Errorf("the refusal does not say what is lacking: %v", err)
	}
	bed.Paid(4, 4)

	bed.Install(tb.Bundle(t, append(edits, inventory("once_per: record.to"))...))
	var finished *remitv1.FinishRestoreResponse
	tb.Eventually(t, "the restore to finish", func() bool {
		if finished, err = operator.FinishRestore(t.Context(), &remitv1.FinishRestoreRequest{}); err != nil {
			tb.Refused(t, err, codes.FailedPrecondition, "ATTEMPT_STILL_OPEN")
		}
		return err == nil
	})
	if r := finished.GetReconciliations()[0]; r.GetRecovered() != 2 || r.GetDisagreements() != 0 {
		t.Errorf("finishing: %v", r)
	}
	payer.Await(unsent.GetId(), succeeded)

	if in := tb.Is(t, payer.Execute(toPayee("forgotten", 8000)), succeeded, "RECOVERED"); in.GetId() != forgotten.GetId() {
		t.Error("the key gives another id")
	}
	_, err = payer.Intents.Execute(t.Context(), tb.Executing(toPayee("forgotten", 8001), 0))
	tb.Refused(t, err, codes.AlreadyExists, "IDEMPOTENCY_KEY_REUSED")
	tb.Is(t, payer.Get(working.GetId()), escalated)
	for _, payee := range []string{"before", "sent", "unsent", "forgotten", "working"} {
		tb.Is(t, payer.Execute(withKey(toPayee(payee, 1), payee+" again")), duplicate)
	}
	bed.Paid(5, 5)
	wantUse(t, budgets(t, payer, "pay-invoices")[0], 15000, 16000, 169000)

	// What was never sent still needs its approvals, and a new Execute.
	bed.As("approver-a").Approve(unapproved)
	tb.Is(t, bed.As("approver-b").Approve(unapproved), approved)
	tb.Is(t, payer.ExecuteID(unapproved.GetId(), tb.Patience), succeeded)
	bed.Paid(6, 6)
	if restores := bed.Verify().Restores; len(restores) == 0 || restores[0].Since.IsZero() || !restores[0].Finished {
		t.Errorf("verify lists the restores %+v", restores)
	}
	stream := must(bed.As("operator").Authority.PlanBundle(t.Context(), &remitv1.PlanBundleRequest{Files: tb.Bundle(t)}))
	var whole *remitv1.Plan
	for whole == nil {
		whole = must(stream.Recv()).GetPlan()
	}
	wantLines(t, whole.GetSummary(), "could not replay 2 decisions: a restore lost it")
}

func oncePerPayee(t *testing.T, edits ...tb.Edit) bundle.Files {
	return tb.Bundle(t, append(edits, tb.Replace("once_per: params.invoice", "once_per: params.to"), tb.Timeout("5s"), inventory("once_per: record.to"))...)
}

// restorable is a bed on a cluster of its own, where a backup is a copy of the database.
type restorable struct {
	*tb.Bed
	t       *testing.T
	cluster *localpg.Cluster
}

func newRestorable(t *testing.T, files bundle.Files) restorable {
	cluster := must(localpg.Start(t.Context(), localpg.Options{}))
	t.Cleanup(func() { _ = cluster.Stop() })
	bed := tb.New(t, tb.Options{DatabaseURL: must(cluster.CreateDatabase(t.Context(), "lost")), Files: files})
	for _, principal := range []string{"payer", "approver-a", "auditor", "operator"} {
		bed.Token(principal)
	}
	return restorable{bed, t, cluster}
}

func (r restorable) backUp() {
	r.Kill()
	admin := must(pgx.Connect(r.t.Context(), r.cluster.URL()))
	defer admin.Close(r.t.Context())
	must(admin.Exec(r.t.Context(), `CREATE DATABASE restored TEMPLATE lost`))
	r.Replica = r.Start()
}

func (r restorable) restore() {
	r.Kill()
	r.DatabaseURL = strings.Replace(r.DatabaseURL, "/lost?", "/restored?", 1)
	owner := must(replica.Open(r.t.Context(), replica.Config{DatabaseURL: r.DatabaseURL, Keys: r.Keys}))
	_, _, err := owner.Reconciling.MarkRestored(r.t.Context(), time.Time{})
	if owner.Close(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
	r.Replica = r.Start()
}

func (r restorable) finish() {
	tb.Eventually(r.t, "the restore to finish", func() bool {
		_, err := r.As("operator").Audit.FinishRestore(r.t.Context(), &remitv1.FinishRestoreRequest{})
		return err == nil
	})
}

func TestAnIntentWhoseFailureWasForgottenIsNotSentAgain(t *testing.T) {
	t.Parallel()
	bed := newRestorable(t, oncePerPayee(t, tb.Recovery(tb.Fence)))
	never, _ := latch(t)
	bed.Bank.Fail(bank.Hold(never), bank.Status(402))
	first := bed.As("payer").Start(toPayee("acme", 100))
	tb.Eventually(t, "the request", func() bool { return len(bed.Bank.Requests()) == 1 })
	bed.backUp()
	bed.As("payer").Await(first.GetId(), failed)
	second := tb.Is(t, bed.As("payer").Execute(withKey(toPayee("acme", 100), "second")), succeeded)

	bed.restore()
	bed.finish()
	tb.Is(t, bed.As("payer").ExecuteID(first.GetId(), tb.Patience), failed)
	if third := bed.As("payer").Execute(withKey(toPayee("acme", 100), "third")); third.GetDuplicateOf() != second.GetId() {
		t.Errorf("a third plan gives %v", third)
	}
	bed.Paid(1, 3)
	bed.Verify()
}

func TestARestoreRecoversUnderTheBundleThatIsActiveAtItsFinish(t *testing.T) {
	t.Parallel()
	bed := newRestorable(t, oncePerPayee(t, tb.Recovery(tb.Fence)))
	waiting := bed.As("payer").Propose(toPayee("waiting", 1))
	bed.backUp()
	newer := oncePerPayee(t, tb.Recovery(tb.Fence), tb.Budgets("[{unit: EUR, amount: 1000, per: total}]"))
	// It then takes several lists to finish.
	newer["remit.yaml"] = bytes.Replace(newer["remit.yaml"], []byte("    inventory:\n"), []byte("    inventory:\n      period: 2s\n"), 1)
	bed.Install(newer)
	tb.Is(t, bed.As("payer").ExecuteID(waiting.GetId(), tb.Patience), succeeded)
	tb.Is(t, bed.As("payer").Execute(toPayee("forgotten", 20)), succeeded)
	bed.Bank.Fail(bank.Decline)
	declined := tb.Is(t, bed.As("payer").Execute(toPayee("declined", 400)), failed)

	bed.restore()
	payer := bed.As("payer")
	payer.Await(waiting.GetId(), succeeded)
	if r := reconcile(t, bed.Bed); r.GetRecovered() != 0 || r.GetDisagreements() != 0 {
		t.Errorf("before the finish: %v", r)
	}
	bed.Install(newer)
	bed.finish()
	wantUse(t, budgets(t, payer, "pay-invoices")[0], 21, 0, 979)
	if in := tb.Is(t, payer.Execute(toPayee("declined", 400)), failed, "RECOVERED"); in.GetId() != declined.GetId() {
		t.Error("the key gives another id")
	}
	bed.Paid(3, 3)
	tb.Is(t, payer.Execute(withKey(toPayee("declined", 400), "again")), succeeded)
	bed.Verify()
}

func TestAKeyInDoubtIsFreeOnlyWhenEveryIntentWithItHasFailed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status      string
		ends, third remitv1.State
	}{{"settled", succeeded, duplicate}, {"declined", failed, succeeded}} {
		t.Run(c.status, func(t *testing.T) {
			t.Parallel()
			bed := newRestorable(t, oncePerPayee(t, tb.Recovery("attempts: 1")))
			waiting := bed.As("payer").Propose(withKey(toPayee("acme", 100), "waiting"))
			bed.Bank.Fail(bank.Processing)
			sent := tb.Is(t, bed.As("payer").Execute(toPayee("acme", 100)), processing)
			bed.backUp()
			bed.restore()
			bed.finish()

			payer := bed.As("payer")
			bed.Bank.Settle(bed.Bank.Payments()[0].ID, c.status)
			payer.Await(sent.GetId(), c.ends)
			tb.Is(t, payer.Execute(withKey(toPayee("acme", 100), "second")), duplicate)
			must(bed.As("approver-a").Intents.Resolve(t.Context(), &remitv1.ResolveRequest{IntentId: waiting.GetId(), Attempts: 1, Outcome: remitv1.Outcome_OUTCOME_NOT_APPLIED}))
			tb.Is(t, payer.Execute(withKey(toPayee("acme", 100), "third")), c.third)
			bed.Verify()
		})
	}
}

func TestARestoreKeepsTheKeysOfWhicheverIntentOrActionActed(t *testing.T) {
	t.Parallel()
	files := oncePerPayee(t, tb.Recovery(tb.Fence))
	_, action, _ := strings.Cut(string(files["remit.yaml"]), "  payment.send:")
	action, _, _ = strings.Cut(action, "grants:")
	files["wire.yaml"] = []byte("actions:\n  payment.wire:" + action)
	wire := func(key string) *remitv1.Proposal {
		p := withKey(toPayee("wired", 5), key)
		p.Action = "payment.wire"
		return p
	}
	bed := newRestorable(t, files)
	var rivals []*remitv1.Intent
	for _, key := range []string{"a", "b", "c", "d", "e"} {
		rivals = append(rivals, bed.As("payer").Propose(withKey(toPayee("contested", 1), key)))
	}
	bed.backUp()
	bed.Bank.Fail(bank.Processing)
	tb.Is(t, bed.As("payer").ExecuteID(rivals[2].GetId(), tb.Patience), processing)
	tb.Is(t, bed.As("payer").Execute(wire("w")), succeeded)

	bed.restore()
	payer := bed.As("payer")
	payer.Await(rivals[2].GetId(), processing)
	bed.finish()
	for _, rival := range slices.Delete(rivals, 2, 3) {
		payer.Await(rival.GetId(), approved)
		tb.Is(t, payer.ExecuteID(rival.GetId(), tb.Patience), duplicate)
	}
	tb.Is(t, payer.Execute(wire("w")), succeeded, "RECOVERED")
	tb.Is(t, payer.Execute(wire("again")), duplicate)
	bed.Paid(2, 2)
}
