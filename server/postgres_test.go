package server_test

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// exercise uses every kind of write that a replica makes for intents and authority, on two replicas.
func exercise(t *testing.T, databaseURL string) {
	t.Helper()
	bed := tb.New(t, tb.Options{DatabaseURL: databaseURL}, mayDelegate, inventory(""), tb.Recovery(tb.Fence))
	payer, operator := bed.As("payer"), bed.As("operator")
	worker := bed.Start().With(delegate(t, payer, subAgent("pay-invoices", "worker")).GetToken())
	bed.Bank.Fail(bank.LoseReply, bank.LoseRequest, bank.None, bank.Status(402))
	paid := tb.Is(t, payer.Execute(tb.Payment("a", 1)), succeeded)
	tb.Is(t, worker.Execute(tb.Payment("b", 1)), succeeded)
	tb.Is(t, worker.Execute(tb.Payment("c", 1)), failed)
	large := payer.Execute(tb.Payment("d", 60000))
	must(operator.Authority.Freeze(t.Context(), &remitv1.FreezeRequest{}))
	bed.As("approver-a").Approve(large)
	bed.As("approver-b").Approve(large)
	must(operator.Authority.Thaw(t.Context(), &remitv1.ThawRequest{}))
	payer.Await(large.GetId(), succeeded)
	bed.Paid(3, 5)
	wantUse(t, budgets(t, payer, "pay-invoices")[0], 60002, 0, 4939998)

	must(operator.Authority.StartShadow(t.Context(), &remitv1.StartShadowRequest{Files: tb.Bundle(t, denying("acme"))}))
	shadowed := payer.Propose(tb.Payment("e", 1))
	wantDifferences(t, shadowOf(t, operator, 1).GetDifferences(), differs(shadowed, "blocked POLICY_DENIED"))

	must(operator.Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: paid.GetId()}))
	bed.Bank.Book(bank.Payment{Reference: "by hand", From: "ops", Cents: 5})
	if r := reconcile(t, bed); r.GetOpened() != 1 || len(stored(t, bed)) != 5 {
		t.Errorf("reconciling: %v", r)
	}
	bed.Verify()
}

// servingRole makes a database, and gives the URLs of its owner and of a role that may only serve.
func servingRole(t *testing.T) (owner, serving string) {
	t.Helper()
	role := strings.ToLower("serving_" + rand.Text())
	owner = pgtest.URL(t)
	serving = pgtest.Role(t, owner, role)
	if err := errors.Join(ledger.Migrate(t.Context(), owner), ledger.GrantServing(t.Context(), owner, role)); err != nil {
		t.Fatal(err)
	}
	return owner, serving
}

func TestTheServingRoleCannotTouchReceipts(t *testing.T) {
	t.Parallel()
	owner, serving := servingRole(t)
	if err := ledger.GrantServing(t.Context(), owner, "postgres"); err == nil {
		t.Error("the owner was accepted as the serving role")
	}
	exercise(t, serving)
	db := must(pgx.Connect(t.Context(), serving))
	defer db.Close(context.Background())
	for _, sql := range []string{
		`UPDATE receipts SET body = ''`, `UPDATE receipts SET detail = ''`, `DELETE FROM receipts`, `TRUNCATE receipts`,
		`ALTER TABLE receipts DISABLE TRIGGER ALL`, `DROP TABLE receipts CASCADE`, `UPDATE bundle_files SET content = ''`,
	} {
		if _, err := db.Exec(t.Context(), sql); err == nil || !strings.Contains(err.Error(), "42501") {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func TestReplicasMigrateTogetherAndRefuseANewerSchema(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	together(4, func(int) {
		if err := ledger.Migrate(t.Context(), url); err != nil {
			t.Error(err)
		}
	})
	db := must(pgx.Connect(t.Context(), url))
	defer db.Close(context.Background())
	must(db.Exec(t.Context(), `INSERT INTO schema_versions (version_id, is_applied) VALUES (9999, true)`))
	if err := ledger.Migrate(t.Context(), url); err == nil || !strings.Contains(err.Error(), "run a newer remit") {
		t.Errorf("on a newer schema: %v", err)
	}
}

func TestADatabaseOfAnotherVersionGetsAdviceThatWorks(t *testing.T) {
	t.Parallel()
	for change, advice := range map[string]string{
		`DELETE FROM schema_versions WHERE version_id > 6`: "as the database's owner",
		`ALTER TABLE tokens DROP made_with`:                "before its first release",
		`ALTER TABLE tokens DROP made_with; INSERT INTO schema_versions (version_id, is_applied) VALUES (9999, true)`: "before its first release",
		`ALTER TABLE schema_versions RENAME version_id TO version`:                                                    "another program",
	} {
		owner, serving := servingRole(t)
		db := must(pgx.Connect(t.Context(), owner))
		must(db.Exec(t.Context(), change))
		db.Close(t.Context())
		if err := ledger.Migrate(t.Context(), serving); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("after %s: %v", change, err)
		}
	}
}

func TestAReadOnlyStatementCannotWriteAndLeavesNoMarker(t *testing.T) {
	t.Parallel()
	target := pgtest.URL(t)
	db := must(pgx.Connect(t.Context(), target))
	defer db.Close(context.Background())
	must(db.Exec(t.Context(), `CREATE TABLE stock AS SELECT 7 AS n`))
	bed := tb.New(t, tb.Options{}, tb.File("read.rego", "package read\n\nallow := true\n"), tb.File("read.yaml", `
targets:
  shop: {postgres: {url: "${SHOP_URL}"}}
actions:
  stock.read: {target: shop, policy: read, resource: '"stock"', read_only: true, call: {sql: SELECT n FROM stock}}
  stock.sneak: {target: shop, policy: read, resource: '"stock"', read_only: true, call: {sql: DELETE FROM stock}, recovery: {attempts: 1}}
grants:
  read-stock: {to: payer, rights: [propose, execute], actions: [stock.*], resources: [stock]}`))
	bed.Env.Store("SHOP_URL", target)
	payer := bed.As("payer")
	tb.Is(t, payer.Execute(&remitv1.Proposal{Action: "stock.sneak", IdempotencyKey: "a"}), failed)
	in := tb.Is(t, payer.Execute(&remitv1.Proposal{Action: "stock.read", IdempotencyKey: "b"}), succeeded)
	if rows := in.GetResult().GetStructValue().GetFields()["rows"].GetListValue().GetValues(); len(rows) != 1 {
		t.Errorf("the result: %v", in.GetResult())
	}
	if tables := must(db.Exec(t.Context(), `SELECT FROM pg_tables WHERE schemaname = 'public'`)).RowsAffected(); tables != 1 {
		t.Errorf("the target has %d tables", tables)
	}
}
