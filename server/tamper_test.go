package server_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"

	amending "github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/replica"
	"github.com/remit/remit/internal/tamper"
	tb "github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
	"github.com/remit/remit/server"
)

func intruder(t *testing.T, url string) func(sql string, args ...any) {
	db := must(pgx.Connect(t.Context(), url))
	t.Cleanup(func() { db.Close(context.Background()) })
	return func(sql string, args ...any) {
		t.Helper()
		if tag, err := db.Exec(t.Context(), sql, args...); err != nil || (tag.RowsAffected() == 0 && !strings.HasPrefix(sql, "CREATE")) {
			t.Fatalf("%s: %v, %v", sql, tag, err)
		}
	}
}

func tamperBreaks(t *testing.T, c *tb.Caller) (messages []string) {
	for _, b := range must(c.Audit.ListBreaks(t.Context(), &remitv1.ListBreaksRequest{})).GetBreaks() {
		if b.GetKind() == ledger.BreakTampered {
			messages = append(messages, b.GetMessage())
		}
	}
	return messages
}

func TestP11ForgedRowsGiveNoAuthority(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	sql, ctx := intruder(t, bed.DatabaseURL), t.Context()
	large, small := bed.As("payer").Execute(tb.Payment("large", 900_000)), bed.As("payer").Execute(tb.Payment("small", 100))
	stranger := bed.Token("stranger")
	for _, name := range []string{"approver-a", "approver-b"} {
		secret := "remit_" + strings.ToUpper(strings.Repeat(name[len(name)-1:], 26))
		hash := sha256.Sum256([]byte(secret))
		sql(`INSERT INTO tokens VALUES ($1, $2, $3, now(), NULL, false, NULL, 999)`, ids.Token(hash[:]), hash[:], name)
		sql(`UPDATE installation SET version = version + 1`)
		for _, r := range []*tb.Replica{bed.Replica, bed.Start()} {
			_, err := r.With(secret).Intents.Approve(ctx, &remitv1.ApproveRequest{IntentId: large.GetId(), Digest: large.GetDigest()})
			tb.Refused(t, err, codes.Unauthenticated, "INVALID_TOKEN")
		}
	}
	sql(`INSERT INTO delegated_grants VALUES ('dg_x', '{"name":"dg_x","to":"stranger","rights":["propose","execute"],"actions":["*"],"resources":["*"]}', NULL, 999)`)
	tb.Is(t, bed.Start().With(stranger).Execute(tb.Payment("by a stranger", 100)), denied)

	sql(`UPDATE intents SET state = 'APPROVED', due = now() WHERE id = $1`, large.GetId())
	sql(`UPDATE intents SET state = 'FAILED' WHERE id = $1`, small.GetId())
	for _, in := range []*remitv1.Intent{large, small} {
		tb.Is(t, bed.As("payer").Get(in.GetId()), escalated, "ROW_DAMAGED")
		_, err := bed.As("payer").Intents.Execute(ctx, tb.ExecutingID(in.GetId(), 0))
		tb.Refused(t, err, codes.FailedPrecondition, "ROW_DAMAGED")
	}
	bed.Paid(1, 1)
}

// This one waits for the replicas' own search, so it takes a few seconds.
func TestP11AReplicaOpensABreakAndFreezesByItself(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{Configure: func(c *server.Config) { c.FreezeOnTamper = true }}, tb.Budgets("[{unit: EUR, amount: 250, per: total}]"))
	bed.Start()
	sql, payer := intruder(t, bed.DatabaseURL), bed.As("payer")
	first := payer.Execute(tb.Payment("a", 200))
	sql(`DELETE FROM business_keys`)
	sql(`UPDATE meters SET used = used - 200`)
	second := tb.Is(t, payer.Execute(withKey(tb.Payment("a", 200), "again")), succeeded)
	sql(`UPDATE meters SET used = used + 200`)

	tb.Eventually(t, "two breaks", func() bool { return len(tamperBreaks(t, bed.As("auditor"))) >= 2 })
	wantLines(t, tamperBreaks(t, bed.As("auditor")), first.GetId()+" took it and "+second.GetId()+" holds it now", "spent 400 of EUR/total, which is past the limit of 250")
	tb.Is(t, payer.Execute(tb.Payment("b", 1)), denied, "FROZEN")

	export := must(tb.Export(t.Context(), bed.As("auditor").Audit, &remitv1.ExportRequest{}))
	f, _ := audit.Verify(t.Context(), bytes.NewReader(export), audit.Check{Keys: must(receipts.ParseKeys(bed.PublicKey))})
	if len(f.Found) != 1 || !strings.Contains(f.Found[0].Error(), "overspent a budget") || len(f.Tampered) == 0 {
		t.Errorf("verify finds %v, and that the server noticed at %v", f.Found, f.Tampered)
	}
}

func TestRetiringAKeyRenewsEveryMACUnderLoad(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	payer, sql := bed.As("payer"), intruder(t, bed.DatabaseURL)
	waiting, old := payer.Execute(tb.Payment("waiting", 60000)), payer.Execute(tb.Payment("old", 1))
	sql(`CREATE TEMP TABLE before AS SELECT id, mac FROM intents`)
	var load sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	paid := 1
	load.Go(func() {
		for ; background.Sleep(ctx, 20*time.Millisecond); paid++ {
			if in := payer.Execute(tb.Payment(fmt.Sprint(paid), 1)); in.GetState() != succeeded {
				t.Errorf("during the renewal: %v", in)
			}
		}
	})
	owner := must(replica.Open(t.Context(), replica.Config{DatabaseURL: bed.DatabaseURL, Keys: bed.Keys}))
	defer owner.Close(t.Context())
	renewed := must(owner.Tamper.Renew(t.Context()))
	stop()
	load.Wait()
	bed.As("approver-a").Approve(waiting)
	bed.As("approver-b").Approve(waiting)
	payer.Await(waiting.GetId(), succeeded)
	if bed.Paid(paid+1, paid+1); renewed < 2 {
		t.Errorf("%d rows were renewed", renewed)
	}
	bed.Verify()

	sql(`UPDATE intents i SET mac = b.mac FROM before b WHERE b.id = i.id AND i.id = $1`, old.GetId())
	tb.Is(t, payer.Get(old.GetId()), escalated, "ROW_DAMAGED")
}

// oldInstallation is release 1's fixture, with a key file that the test may change.
func oldInstallation(t *testing.T) (url, keyFile string, adopt func(despite bool) (tamper.Adopted, error)) {
	t.Parallel()
	url, _ = loadLedger(t, "testdata/release-1")
	keyFile = filepath.Join(t.TempDir(), "remit.key")
	must(0, os.WriteFile(keyFile, must(os.ReadFile("testdata/release-1/remit.key")), 0o600))
	return url, keyFile, func(despite bool) (tamper.Adopted, error) {
		owner := must(replica.Open(t.Context(), replica.Config{DatabaseURL: url, Keys: must(keyring.Load(keyFile))}))
		defer owner.Close(t.Context())
		return owner.Tamper.Adopt(t.Context(), despite)
	}
}

func TestAdoptionVouchesForNoRowThatItsReceiptsContradict(t *testing.T) {
	url, keyFile, adopt := oldInstallation(t)
	sql := intruder(t, url)
	sql(`UPDATE intents SET state = 'APPROVED' WHERE state = 'AWAITING_APPROVAL'`)
	sql(`INSERT INTO tokens VALUES ('tk_forged', sha256('a'), 'approver-a', now(), NULL, false, NULL, 999)`)
	did, err := adopt(false)
	if !errors.Is(err, tamper.ErrFindings) {
		t.Fatal(err)
	}
	wantLines(t, []string{fmt.Sprint(did.Findings)}, "its receipts tell of another state", "tk_forged: the authority chain knows of no such row")
	if did := must(adopt(true)); did.Already || did.Intents != 12 {
		t.Errorf("%+v", did)
	}
	store := must(ledger.Open(t.Context(), url, must(keyring.Load(keyFile))))
	defer store.Close()
	wantLines(t, []string{fmt.Sprint(must(tamper.Examine(t.Context(), store, amending.NewAuthority(store).Bundles)))}, "no replica wrote the row as it is")
}

func TestAnAdoptedDatabaseCannotPassForOneFromRelease1(t *testing.T) {
	url, keyFile, adopt := oldInstallation(t)
	if did := must(adopt(false)); did.Intents != 13 || !must(adopt(false)).Already {
		t.Fatalf("%+v", did)
	}
	must(0, keyring.MarkAdopted(keyFile))
	intruder(t, url)(passForRelease1)
	if _, err := ledger.Open(t.Context(), url, must(keyring.Load(keyFile))); !errors.Is(err, ledger.ErrNotAdopted) {
		t.Errorf("it opens with %v", err)
	}
}

const passForRelease1 = `UPDATE installation SET row_keys = NULL, key_version = 0, mac = NULL, closed_to_release_1 = false;
	UPDATE intents SET mac = NULL, after_release_1 = false`

func TestADatabaseIsAdoptedOnlyOnce(t *testing.T) {
	url, _, adopt := oldInstallation(t)
	must(adopt(false))
	intruder(t, url)(passForRelease1)
	if did, err := adopt(true); !errors.Is(err, tamper.ErrAdoptedBefore) {
		t.Errorf("%+v, %v", did, err)
	}
}

func TestAdoptionVouchesForNoRowThatShouldHaveHadAMAC(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	paid := bed.As("payer").Execute(tb.Payment("a", 1))
	bed.Stop(tb.Patience)
	intruder(t, bed.DatabaseURL)(passForRelease1)
	owner := must(replica.Open(t.Context(), replica.Config{DatabaseURL: bed.DatabaseURL, Keys: bed.Keys.ForAdopting()}))
	defer owner.Close(t.Context())
	did, err := owner.Tamper.Adopt(t.Context(), false)
	if !errors.Is(err, tamper.ErrFindings) {
		t.Fatalf("%+v, %v", did, err)
	}
	wantLines(t, []string{fmt.Sprint(did.Findings)}, paid.GetId()+": a later release wrote it")
}

func TestP11ADatabaseThatGoesBackUnderAReplicaIsFrozen(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{Configure: func(c *server.Config) { c.FreezeOnTamper = true }})
	sql, payer := intruder(t, bed.DatabaseURL), bed.As("payer")
	seal := func() { must(bed.As("auditor").Audit.GetCheckpoint(t.Context(), &remitv1.GetCheckpointRequest{})) }
	seal()
	sql(`CREATE TEMP TABLE before AS TABLE log_head`)
	payer.Execute(tb.Payment("a", 1))
	seal()
	sql(`DELETE FROM log_head; INSERT INTO log_head TABLE before`)
	tb.Eventually(t, "a freeze for the damage", func() bool {
		return strings.Contains(fmt.Sprint(must(bed.As("operator").Authority.ListFreezeHistory(t.Context(), &remitv1.ListFreezeHistoryRequest{}))), "may have gone back")
	})
	tb.Is(t, payer.Execute(tb.Payment("b", 1)), denied, "FROZEN")
}

func TestTheGuideMendsTheMeters(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Budgets("[{unit: EUR, amount: 250, per: total}, {unit: EUR, amount: 900, per: day}]"))
	sql, payer := intruder(t, bed.DatabaseURL), bed.As("payer")
	payer.Execute(tb.Payment("a", 150))
	payer.Execute(tb.Payment("b", 50))
	_, mend, _ := strings.Cut(string(must(os.ReadFile("../docs/guides/tampering.md"))), "```sql")
	mend, _, _ = strings.Cut(mend, "```")
	sql(`DELETE FROM meters WHERE budget LIKE '%day'; UPDATE meters SET used = 0;` + mend)
	tb.Is(t, payer.Execute(tb.Payment("c", 51)), denied)
	tb.Is(t, payer.Execute(tb.Payment("d", 50)), succeeded)
	bed.Verify()
}
