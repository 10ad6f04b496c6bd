package audit_test

import (
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

const (
	insertReceipt = `INSERT INTO receipts (time, seq, chain, kind, actor, mac, body, detail) `
	breaksOfKind  = `SELECT count(*) FROM breaks WHERE kind = $1`
)

func TestASlowCommitGetsALeaf(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	before := checkpoint(t, bed.Replica)
	body := []byte(`{"v":1,"chain":"slow","seq":0,"time":"2030-01-01T00:00:00Z","kind":"exchange","outcome":"opened"}`)
	slow := must(owner(t, bed).Begin(t.Context()))
	must(slow.Exec(t.Context(), insertReceipt+`VALUES ('2030-01-01Z', 0, 'slow', 'exchange', '', $1, $2, NULL)`, bed.Keys.MAC(body), body))
	pay("quick", 3, bed.Replica)
	quick := checkpoint(t, bed.Replica)
	if err := slow.Commit(t.Context()); err != nil || quick.GetSize() <= before.GetSize() {
		t.Fatalf("the log went from %d to %d: %v", before.GetSize(), quick.GetSize(), err)
	}
	stream := must(bed.As("auditor").Audit.WatchReceipts(t.Context(), &remitv1.WatchReceiptsRequest{FromPosition: new(quick.GetSize())}))
	if r := must(stream.Recv()).GetReceipt(); r.GetChain() != "slow" {
		t.Errorf("after the quick ones came %v", r)
	}
	if got, stored := bed.Verify().Receipts, count(t, owner(t, bed), `SELECT count(*) FROM receipts`); got != stored {
		t.Errorf("%d of %d receipts are in the log", got, stored)
	}
}

func TestForgedReceiptsAreNeverSealed(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	db, id := owner(t, bed), bed.As("payer").Execute(tb.Payment("a", 1)).GetId()
	const last = ` FROM receipts WHERE chain = $1 AND seq = 3`
	for i, forge := range []string{
		insertReceipt + `SELECT time, 4, chain, kind, actor, mac, convert_to(replace(convert_from(body, 'UTF8'), '"seq":3', '"seq":4'), 'UTF8'), detail` + last,
		insertReceipt + `SELECT time, seq, 'other', kind, actor, mac, body, detail` + last,
		`INSERT INTO unsealed SELECT id, ARRAY[id]` + last,
	} {
		before := checkpoint(t, bed.Replica).GetSize()
		must(db.Exec(t.Context(), forge, id))
		bed.As("payer").Execute(tb.Payment(string(rune('b'+i)), 1))
		if grew, alarms := checkpoint(t, bed.Replica).GetSize()-before, count(t, db, breaksOfKind, audit.BreakForged); grew != 4 || alarms != int64(i+1) {
			t.Fatalf("after forgery %d the log grew by %d, with %d alarms", i, grew, alarms)
		}
	}
	if shown := bed.As("auditor").Receipts(id); len(shown) != 4 {
		t.Errorf("the intent shows %d receipts", len(shown))
	}
	bed.VerifyLog()

	before := checkpoint(t, bed.Replica).GetSize()
	must(db.Exec(t.Context(), `WITH old AS (DELETE`+last+` RETURNING *) `+insertReceipt+`SELECT time, seq, chain, kind, actor, mac, body, detail FROM old`, id))
	if after := checkpoint(t, bed.Replica).GetSize(); after != before {
		t.Error("a receipt that was deleted and inserted again was sealed twice")
	}
}

func TestALostTailStopsSigningAndFailsAKeptCheckpoint(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	db, auditor := owner(t, bed), bed.As("auditor")
	pay("early", 2, bed.Replica)
	early := checkpoint(t, bed.Replica)
	tables := []string{"receipts", "intents", "log_head", "log_spans", "log_tiles", "log_summaries"}
	var rollBack string
	for _, table := range tables {
		must(db.Exec(t.Context(), `CREATE TEMP TABLE old_`+table+` AS TABLE `+table))
		rollBack += `DELETE FROM ` + table + `; INSERT INTO ` + table + ` OVERRIDING SYSTEM VALUE TABLE old_` + table + `;`
	}
	pay("lost", 2, bed.Replica)
	kept := checkpoint(t, bed.Replica)
	for _, damage := range []string{`DELETE FROM receipts WHERE id > (SELECT max(id) FROM old_receipts)`, rollBack} {
		must(db.Exec(t.Context(), damage))
		_, err := auditor.Audit.GetCheckpoint(t.Context(), &remitv1.GetCheckpointRequest{})
		tb.Refused(t, err, codes.FailedPrecondition, "LOG_DAMAGED")
	}
	if alarms := count(t, db, breaksOfKind, audit.BreakDamaged); alarms != 1 {
		t.Errorf("%d alarms", alarms)
	}

	// A replica that never saw the tail cannot know. The auditor can.
	old := bed.Replica
	bed.Replica = bed.Start()
	_, _, err := verify(t, bed, export(t, bed, &remitv1.ExportRequest{}), kept)
	fails(t, err, -1, "lost its end")
	pay("instead", 3, bed.Replica)
	_, _, err = verify(t, bed, export(t, bed, &remitv1.ExportRequest{}), kept)
	fails(t, err, -1, "history was rewritten")
	_, err = old.As("auditor").Audit.GetCheckpoint(t.Context(), &remitv1.GetCheckpointRequest{})
	tb.Refused(t, err, codes.FailedPrecondition, "LOG_DAMAGED")

	amend(t, bed, ledger.Amendment{NewOrigin: true})
	if checkpoint(t, old).GetOrigin() == kept.GetOrigin() {
		t.Error("the origin is the same")
	}
	_, _, err = verify(t, bed, export(t, bed, &remitv1.ExportRequest{}), kept)
	fails(t, err, -1, "restored from a backup")
	if _, _, err = verify(t, bed, export(t, bed, &remitv1.ExportRequest{}), early); err != nil {
		t.Error(err)
	}
}

func TestRotatingTheKey(t *testing.T) {
	t.Parallel()
	path, url := filepath.Join(t.TempDir(), "key"), pgtest.URL(t)
	if err := keyring.Create(path, path+".pub"); err != nil {
		t.Fatal(err)
	}
	if err := ledger.Migrate(t.Context(), url); err != nil {
		t.Fatal(err)
	}
	first, firstPublic := must(keyring.Load(path)), string(must(os.ReadFile(path+".pub")))
	_, oldLog := openLog(t, url, first)
	newPublic := must(keyring.Rotate(path, path+".pub"))
	_, newLog := openLog(t, url, must(keyring.Load(path)))
	if _, err := oldLog.Seal(t.Context()); err == nil {
		t.Error("a replica without the new key still seals, so it would refuse the others' receipts")
	}
	signed := must(newLog.Checkpoint(t.Context())).Note
	must(must(receipts.ParseKeys(firstPublic)).Open(signed))
	must(must(receipts.ParseKeys(newPublic)).Open(signed))

	must(keyring.Retire(path, path+".pub"))
	_, newLog = openLog(t, url, must(keyring.Load(path)))
	signed = must(newLog.Checkpoint(t.Context())).Note
	must(must(receipts.ParseKeys(string(must(os.ReadFile(path + ".pub"))))).Open(signed))
	if _, err := must(receipts.ParseKeys(firstPublic)).Open(signed); err == nil {
		t.Error("the retired key still signs")
	}
	if _, err := ledger.Open(t.Context(), url, first); err == nil {
		t.Error("a replica starts with the retired key")
	}
}
