package server_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/conntest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

// withKeys adds lines to the payment action.
func withKeys(lines ...string) tb.Edit {
	return tb.Replace("    unit: EUR\n", "    unit: EUR\n    "+strings.Join(lines, "\n    ")+"\n")
}

// ledgerHolds looks for text in every row of every table.
func ledgerHolds(t *testing.T, bed *tb.Bed, text string) bool {
	db := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	defer db.Close(t.Context())
	tables := must(db.Query(t.Context(), "SELECT relid::regclass::text FROM pg_stat_user_tables"))
	for _, table := range must(pgx.CollectRows(tables, pgx.RowTo[string])) {
		var found bool
		query := "SELECT EXISTS (SELECT FROM " + table + " r WHERE strpos(r::text, $1) > 0 OR strpos(r::text, $2) > 0)"
		conntest.Must(t, db.QueryRow(t.Context(), query, text, hex.EncodeToString([]byte(text))).Scan(&found))
		if found {
			return true
		}
	}
	return false
}

func TestARecordThatHoldsACredentialIsFoundAndRedacted(t *testing.T) {
	t.Parallel()
	// Under a fence, a missed record is followed by a second payment.
	bed := tb.New(t, tb.Options{}, tb.Recovery(tb.Fence),
		tb.Replace(`{Authorization: "Bearer ${BANK_TOKEN}"}`, `{Authorization: "Bearer ${BANK_TOKEN}", X-Branch: "${BRANCH}"}`),
		tb.Replace("match: record.reference == intent_id", `match: '[record.reference, record.branch] == [intent_id, concat("-", ["north", "branch"])]'`),
		tb.Replace(`record.status == "settled"`, `'[record.status, record.branch] == ["settled", concat("-", ["north", "branch"])]'`))
	bed.Env.Store("BRANCH", "north-branch")
	echo := func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		bed.Bank.ServeHTTP(reply, r)
		fmt.Fprint(w, strings.ReplaceAll(reply.Body.String(), `"status"`, fmt.Sprintf(`"branch":%q,"by":%q,"status"`, r.Header.Get("X-Branch"), r.Header.Get("Authorization"))))
	}
	beforeBank(t, bed, map[string]http.HandlerFunc{"/payments": echo, "/accounts/": echo})
	for i, fault := range []bank.Fault{bank.LoseReply, bank.None} {
		bed.Bank.Fail(fault)
		in := tb.Is(t, bed.As("payer").Execute(tb.Payment(fault.String(), 100)), succeeded)
		if result := in.GetResult().GetStructValue().AsMap(); result["branch"] != "[redacted]" || result["by"] != "Bearer [redacted]" {
			t.Errorf("the result is %v", result)
		}
		bed.Paid(i+1, i+1)
	}
	bed.Bank.SetChaos(func(bank.Request) bank.Fault { return bank.LoseReply })
	twice := bed.As("payer").Propose(tb.Payment("several", 100))
	bed.Bank.Book(bank.Payment{Reference: twice.GetId(), To: "acme", Cents: 100})
	tb.Is(t, bed.As("payer").ExecuteID(twice.GetId(), tb.Patience), escalated, "RECORDS_CONFLICT")
	if ledgerHolds(t, bed, tb.BankToken) || ledgerHolds(t, bed, "north-branch") || !ledgerHolds(t, bed, "Bearer [redacted]") {
		t.Error("the ledger holds a credential, or no record")
	}
}

func TestRepliesOverrideTheUsualMeanings(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, withKeys(`replies: {retry: response.status == 503, refused: response.status == 409, unknown: 'object.get(response.body, "error", "") == "Bad Request"'}`))
	payer := bed.As("payer")
	bed.Bank.Fail(bank.Status(503))
	tb.Is(t, payer.Execute(tb.Payment("retried", 100)), succeeded)
	bed.Paid(1, 2)
	bed.Bank.Fail(bank.Status(409))
	tb.Is(t, payer.Execute(tb.Payment("refused", 100)), failed, "TARGET_REFUSED")
	bed.Paid(1, 3)
	bed.Bank.Fail(bank.StatusAfter(400))
	tb.Is(t, payer.Execute(tb.Payment("read back", 100)), succeeded)
	bed.Paid(2, 4)
}

func TestConfirmWaitsForTheRecord(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, withKeys("confirm: true"), tb.Recovery("settle: 1ms"))
	payer := bed.As("payer")
	tb.Is(t, payer.Execute(tb.Payment("shown", 100)), succeeded)
	for status, want := range map[string]remitv1.State{bank.StatusSettled: succeeded, bank.StatusDeclined: failed} {
		before := len(bed.Bank.Payments())
		bed.Bank.HideRecords(true)
		id := payer.Start(tb.Payment(status, 100)).GetId()
		tb.Eventually(t, "an empty readback", func() bool { return strings.Contains(fmt.Sprint(story(payer.Receipts(id))), "readback empty") })
		tb.Is(t, payer.Get(id), processing)
		bed.Bank.Settle(bed.Bank.Payments()[before].ID, status)
		bed.Bank.HideRecords(false)
		payer.Await(id, want)
		bed.Paid(before+1, before+1)
	}
}

func TestReadOnly(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.File("read.yaml", `
actions:
  payment.statement:
    target: bank
    policy: statements
    resource: '"account/ops"'
    call: {method: GET, path: /statement}
    read_only: true
`), tb.File("read.rego", "package statements\nallow := true"))
	var reads, faults atomic.Int32
	beforeBank(t, bed, map[string]http.HandlerFunc{"/statement": func(w http.ResponseWriter, _ *http.Request) {
		reads.Add(1)
		switch left := faults.Add(-1); {
		case left == 1:
			panic(http.ErrAbortHandler)
		case left >= 0:
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(w, `{"balance":"a-private-figure"}`)
	}})
	payer := bed.As("payer")
	faults.Store(2)
	in := tb.Is(t, payer.Execute(tb.Asking("payment.statement", "a", "{}")), succeeded)
	if got := in.GetResult().GetStructValue().AsMap()["balance"]; got != "a-private-figure" || reads.Load() != 3 {
		t.Errorf("the caller got %v after %d reads", got, reads.Load())
	}
	faults.Store(3)
	tb.Is(t, payer.Execute(tb.Asking("payment.statement", "b", "{}")), failed, "ATTEMPTS_EXHAUSTED")
	tb.Is(t, bed.As("stranger").Execute(tb.Asking("payment.statement", "c", "{}")), denied)
	if payer.Get(in.GetId()).GetResult() != nil || ledgerHolds(t, bed, "a-private-figure") || !ledgerHolds(t, bed, in.GetId()) || reads.Load() != 6 {
		t.Errorf("the reply was kept, or the intent was not; %d reads", reads.Load())
	}
}

func TestReadbackFollowsLinks(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{Bank: bank.Options{PageSize: 2}}, tb.Recovery(tb.Fence), tb.Replace("/payments?reference={intent_id}", "/payments"),
		tb.Replace("more: response.body.next != null", `more: '"next" in object.keys(response.links)'`), tb.Replace("next: response.body.next", "next: response.links.next"))
	beforeBank(t, bed, map[string]http.HandlerFunc{"/payments": func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		bed.Bank.ServeHTTP(reply, r)
		var page struct {
			Payments json.RawMessage
			Next     string
		}
		if _ = json.Unmarshal(reply.Body.Bytes(), &page); page.Next != "" {
			w.Header().Set("Link", `</payments>; rel="first", <`+page.Next+`>; rel="next"`)
		}
		fmt.Fprintf(w, `{"payments":%s}`, page.Payments)
	}})
	for range 5 {
		bed.Bank.Book(bank.Payment{Reference: "other", To: "acme", Cents: 100})
	}
	bed.Bank.Fail(bank.LoseReply, bank.LoseRequest)
	tb.Is(t, bed.As("payer").Execute(tb.Payment("on page three", 100)), succeeded)
	bed.Paid(6, 1)
	tb.Is(t, bed.As("payer").Execute(tb.Payment("on no page", 100)), succeeded)
	bed.Paid(7, 3)
}

// secretFolder is a folder that the bed's bundle may read, with a way to write its files.
func secretFolder(t *testing.T) (dir string, options tb.Options, write func(name, text string)) {
	dir = t.TempDir()
	return dir, tb.Options{Configure: func(c *server.Config) { c.Secrets.Dirs = []string{dir} }}, func(name, text string) {
		conntest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
}

func TestASecretFileIsReadAtEachCall(t *testing.T) {
	t.Parallel()
	dir, options, write := secretFolder(t)
	from := func(dir string) tb.Edit { return tb.Replace("${BANK_TOKEN}", "${file:"+dir+"/token}") }
	bed := tb.New(t, options, from(dir), tb.Recovery("attempts: 1"))
	payer := bed.As("payer")
	tb.Is(t, payer.Execute(tb.Payment("no file", 100)), failed, "NOT_ACTED")
	bed.Paid(0, 0)
	write("token", "an-outdated-token\n")
	tb.Is(t, payer.Execute(tb.Payment("old token", 100)), failed, "TARGET_REFUSED")
	write("token", tb.BankToken+"\r\n")
	tb.Is(t, payer.Execute(tb.Payment("rotated", 100)), succeeded)
	bed.Paid(1, 2)

	elsewhere, _, write := secretFolder(t)
	write("token", tb.BankToken)
	bed.Install(tb.Bundle(t, from(elsewhere), tb.Recovery("attempts: 1")))
	tb.Is(t, payer.Execute(tb.Payment("not allowed", 100)), failed, "NOT_ACTED")
	if bed.Paid(1, 2); ledgerHolds(t, bed, tb.BankToken) {
		t.Error("the ledger holds the token")
	}
}

func TestClientCertificateAndPrivateCA(t *testing.T) {
	t.Parallel()
	dir, options, write := secretFolder(t)
	bed := tb.New(t, options, tb.Recovery("attempts: 1, "+tb.Fence), tb.Replace("      attempt_header:",
		fmt.Sprintf(`      tls: {ca: "${file:%s/ca}", cert: "${file:%[1]s/cert}", key: "${file:%[1]s/key}"}`, dir)+"\n      attempt_header:"))
	ours, serverTLS := conntest.MutualTLS(t)
	foreign, _ := conntest.MutualTLS(t)
	target := httptest.NewUnstartedServer(bed.Bank)
	target.TLS, target.Config.ErrorLog = serverTLS, log.New(io.Discard, "", 0)
	target.StartTLS()
	t.Cleanup(target.Close)
	bed.Env.Store("BANK_URL", target.URL)
	use := func(ca, cert, key string) { write("ca", ca); write("cert", cert); write("key", key) }
	payer := bed.As("payer")

	use(foreign.CA, ours.Cert, ours.Key)
	tb.Is(t, payer.Execute(tb.Payment("unknown server", 100)), failed, "NOT_ACTED")
	// Under TLS 1.3 the refusal may come after the request is written; then only the fence can tell.
	use(ours.CA, foreign.Cert, foreign.Key)
	id := payer.Start(tb.Payment("unknown client", 100)).GetId()
	tb.Eventually(t, "the attempt to end", func() bool { return payer.Get(id).GetState() != executing })
	use(ours.CA, ours.Cert, ours.Key)
	payer.Await(id, failed)
	bed.Paid(0, 0)

	bed.Bank.Fail(bank.LoseReply)
	tb.Is(t, payer.Execute(tb.Payment("both known", 100)), succeeded)
	bed.Paid(1, 1)
}
