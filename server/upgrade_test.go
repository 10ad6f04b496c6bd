package server_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/localpg"
	"github.com/remit/remit/internal/tests/conntest"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
	"github.com/remit/remit/server"
)

var newRelease = flag.String("new-release", "", "first write a new folder of fixtures, such as testdata/release-2")

// Intents pin their target's address, so the fixtures' bank has a fixed one.
const fixtureBank = "127.0.0.1:17490"

func serveFixtureBank(t *testing.T) *bank.Bank {
	b := bank.New(bank.Options{Token: tb.BankToken})
	serveAt(t, fixtureBank, b)
	return b
}

func serveAt(t *testing.T, address string, handler http.Handler) {
	s := httptest.NewUnstartedServer(handler)
	s.Listener.Close()
	s.Listener = must(net.Listen("tcp", address))
	s.Start()
	t.Cleanup(s.Close)
}

func fixtureBed(t *testing.T, dir, databaseURL string) *tb.Bed {
	keys := must(keyring.Load(dir + "/remit.key"))
	bed := tb.New(t, tb.Options{DatabaseURL: databaseURL, Files: must(bundle.Read(dir + "/bundle")), Configure: func(c *server.Config) { c.Keys = keys }})
	bed.Keys, bed.PublicKey = keys, string(must(os.ReadFile(dir+"/remit.key.pub")))
	return bed
}

// invoiceFor names the fixture's intent in a state.
func invoiceFor(state remitv1.State) string { return state.String() }

// TestWhatEarlierReleasesStoredStillOpens must never be mended by changing a fixture.
func TestWhatEarlierReleasesStoredStillOpens(t *testing.T) {
	t.Parallel()
	if *newRelease != "" {
		t.Run("writing", func(t *testing.T) { writeRelease(t, *newRelease) })
	}
	releases := must(filepath.Glob("testdata/release-*"))
	if len(releases) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, dir := range releases {
		t.Run(filepath.Base(dir), func(t *testing.T) { openRelease(t, dir) })
	}
}

// postponeDeadlines keeps a fixture's waiting intents from expiring, however old the fixture is. It overwrites
// the day of each deadline in place, so every other byte stays as that release wrote it.
const postponeDeadlines = `UPDATE public.intents SET progress = decode(replace(encode(progress, 'escape'),
		to_char(due AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"'),
		to_char(now() + interval '1 year', 'YYYY-MM-DD"T"')), 'escape')
	WHERE state IN ('AWAITING_APPROVAL', 'APPROVED')`

func loadLedger(t *testing.T, dir string) (url string, db *pgx.Conn) {
	url = pgtest.URL(t)
	db = must(pgx.Connect(t.Context(), url))
	t.Cleanup(func() { db.Close(context.Background()) })
	must(db.Exec(t.Context(), string(must(os.ReadFile(dir+"/ledger.sql")))))
	return url, db
}

func openRelease(t *testing.T, dir string) {
	keys := must(receipts.ParseKeys(string(must(os.ReadFile(dir + "/remit.key.pub")))))
	if found, err := audit.Verify(t.Context(), bytes.NewReader(must(os.ReadFile(dir+"/export.jsonl"))), audit.Check{Keys: keys, Decisions: true}); err != nil || !found.Complete {
		t.Fatalf("the export: %v", err)
	}
	url, db := loadLedger(t, dir)
	must(db.Exec(t.Context(), postponeDeadlines))

	// The bank has meanwhile done the three payments that were out.
	books, ids := serveFixtureBank(t), map[remitv1.State]string{}
	for state := awaiting; state <= duplicate; state++ {
		ids[state] = must(pgx.CollectExactlyOneRow(must(db.Query(t.Context(), `SELECT id FROM public.intents WHERE 'STATE_' || state = $1`, state.String())), pgx.RowTo[string]))
	}
	for _, state := range []remitv1.State{executing, processing, unknown} {
		books.Book(bank.Payment{Reference: ids[state], From: "ops", To: "acme", Cents: 100})
	}
	bed := fixtureBed(t, dir, url)
	var tokens map[string]string
	conntest.Must(t, json.Unmarshal(must(os.ReadFile(dir+"/tokens.json")), &tokens))
	payer := bed.With(tokens["payer"])
	for state := succeeded; state <= duplicate; state++ {
		tb.Is(t, payer.Get(ids[state]), state)
	}
	if in := payer.Execute(tb.Payment(invoiceFor(succeeded), 100)); in.GetId() != ids[succeeded] {
		t.Error("an idempotency key gives another intent")
	}
	tb.Is(t, payer.Execute(withKey(tb.Payment(invoiceFor(succeeded), 100), "anew")), duplicate)

	if did := must(bed.Parts().Tamper.Adopt(t.Context(), false)); did.Intents == 0 && !did.Already {
		t.Error("nothing was adopted")
	}

	// One of its two approvals was given before the upgrade.
	bed.With(tokens["approver-b"]).Approve(payer.Get(ids[awaiting]))
	payer.ExecuteID(ids[approved], 0)
	must(bed.As("approver-a").Intents.Resolve(t.Context(), &remitv1.ResolveRequest{IntentId: ids[escalated], Attempts: 1, Outcome: remitv1.Outcome_OUTCOME_APPLIED}))
	for state := awaiting; state <= escalated; state++ {
		payer.Await(ids[state], succeeded)
	}
	if sent := len(books.Requests()); sent != 2 {
		t.Errorf("the bank got %d requests, not the two that had been waiting", sent)
	}
	wantUse(t, budgets(t, payer, "pay-invoices")[0], 60600, 0, 4939400)
	bed.Verify()
}

func writeRelease(t *testing.T, dir string) {
	conntest.Must(t, os.Mkdir(dir, 0o755))
	conntest.Must(t, os.Mkdir(dir+"/bundle", 0o755))
	write := func(name string, content []byte) {
		conntest.Must(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	edits := []tb.Edit{tb.Replace("${BANK_URL}", "http://"+fixtureBank), tb.Recovery("give_up: 3650d, give_up_processing: 3650d"), tb.Timeout("5s")}
	deadlines := func(keys string) bundle.Files {
		return tb.Bundle(t, append(edits, tb.Replace("approve: 24h, execute: 1h", keys))...)
	}
	lasting := deadlines("approve: 3650d, execute: 3650d")
	for name, content := range lasting {
		write("bundle/"+name, content)
	}
	conntest.Must(t, keyring.Create(dir+"/remit.key", dir+"/remit.key.pub"))
	cluster := must(localpg.Start(t.Context(), localpg.Options{}))
	t.Cleanup(func() { _ = cluster.Stop() })
	books, bed := serveFixtureBank(t), fixtureBed(t, dir, cluster.URL())
	payer := bed.As("payer")
	pay := func(state remitv1.State, cents int64) *remitv1.Proposal { return tb.Payment(invoiceFor(state), cents) }

	bed.Install(deadlines("approve: 1s, execute: 1s"))
	payer.Await(payer.Propose(pay(expired, 100)).GetId(), expired)
	bed.Install(lasting)
	bed.As("approver-a").Approve(payer.Execute(pay(awaiting, 60000)))
	payer.Propose(pay(approved, 100))
	payer.Execute(pay(succeeded, 100))
	payer.Execute(withKey(pay(succeeded, 100), invoiceFor(duplicate)))
	payer.Execute(pay(denied, 2000000))
	must(bed.As("approver-b").Intents.Reject(t.Context(), &remitv1.RejectRequest{IntentId: payer.Propose(pay(rejected, 60000)).GetId()}))
	must(payer.Intents.Cancel(t.Context(), &remitv1.CancelRequest{IntentId: payer.Propose(pay(cancelled, 100)).GetId()}))
	release, _ := latch(t)
	books.Fail(bank.Status(402), bank.Processing, bank.LoseRequest, bank.LoseRequest, bank.Hold(release))
	payer.Execute(pay(failed, 100))
	payer.Execute(pay(processing, 100))
	payer.Await(payer.Start(pay(unknown, 100)).GetId(), unknown)
	conflicting := payer.Propose(pay(escalated, 100))
	books.Book(bank.Payment{Reference: conflicting.GetId(), Cents: 1})
	payer.ExecuteID(conflicting.GetId(), time.Minute)
	write("tokens.json", must(json.Marshal(map[string]string{"payer": bed.Token("payer"), "approver-b": bed.Token("approver-b")})))
	auditor := bed.As("auditor")
	payer.Start(pay(executing, 100))
	write("export.jsonl", must(tb.Export(t.Context(), auditor.Audit, &remitv1.ExportRequest{})))

	dump := must(exec.Command(cluster.Bin("pg_dump"), "--inserts", "--no-owner", cluster.URL()).Output())
	// Without psql's own commands and comments, any client can load it.
	write("ledger.sql", regexp.MustCompile(`(?m)^(\\(un)?restrict.*|--.*|)\n`).ReplaceAll(dump, nil))
}
