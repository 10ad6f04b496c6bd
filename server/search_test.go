package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

type listing = remitv1.ListIntentsRequest

var searchable = tb.Replace("    target: bank\n", "    fields: {payee: params.to, invoice: params.invoice}\n    target: bank\n")

func payTo(invoice, payee string, cents int64) *remitv1.Proposal {
	return withParam(tb.Payment(invoice, cents), "to", payee)
}

// finds checks all pages of a search against the intents that it should have, in order.
func finds(t *testing.T, who *tb.Caller, request *listing, want ...*remitv1.Intent) {
	t.Helper()
	request = proto.CloneOf(request)
	request.PageSize = 2
	var got []*remitv1.Intent
	for more := true; more; more = request.GetPageToken() != "" {
		page := must(who.Intents.ListIntents(t.Context(), request))
		got = append(got, page.GetIntents()...)
		request.PageToken = page.GetNextPageToken()
	}
	if !slices.EqualFunc(got, want, func(a, b *remitv1.Intent) bool { return a.GetId() == b.GetId() }) {
		t.Errorf("%v finds %d intents, want %d, or others than it should", request, len(got), len(want))
	}
	request.Counting = remitv1.Counting_COUNTING_QUICK
	request.PageSize = 1
	if totals := must(who.Intents.ListIntents(t.Context(), request)).GetTotals(); totals.GetIntents() != int64(len(want)) || totals.GetPartial() {
		t.Errorf("%v counts %v, want %d", request, totals, len(want))
	}
}

func connectTo(t *testing.T, bed *tb.Bed) *pgx.Conn {
	db := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	t.Cleanup(func() { db.Close(t.Context()) })
	return db
}

func TestSearchFindsPartsOfFields(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, searchable)
	payer := bed.As("payer")
	auditor := bed.As("auditor")
	mueller := payer.Execute(payTo("A-17", "Müller & Söhne", 2500))
	percent := payer.Execute(payTo("mull", "100% Paper", 2501))
	// So many that they are found by walking back through time, and not through the index.
	var common []*remitv1.Intent
	for i := range 45 {
		common = slices.Insert(common, 0, payer.Propose(payTo(fmt.Sprint("n", i), "Acme", 1)))
	}
	finds(t, auditor, &listing{Text: "ACM"}, common...)
	finds(t, auditor, &listing{Text: "MULL"}, percent, mueller)
	finds(t, auditor, &listing{Text: "mull", ByEffect: true}, percent, mueller)
	finds(t, auditor, &listing{Text: "mull", Field: "payee"}, mueller)
	finds(t, auditor, &listing{Text: "mull", Field: "Invoice"}, percent)
	finds(t, auditor, &listing{Text: "sohne 17"}, mueller)
	finds(t, auditor, &listing{Text: "%"}, percent)
	finds(t, auditor, &listing{Text: "payee"})
	finds(t, auditor, &listing{Text: "mull", AtLeast: "25.01", Unit: "EUR"}, percent)
	finds(t, bed.As("stranger"), &listing{Text: "mull"})
	for _, bad := range []*listing{
		{Text: " "}, {Field: "payee"}, {Text: "a b c d e f g h i"}, {Text: "a\x00"}, {AtLeast: "1"}, {AtMost: "1.234", Unit: "EUR"},
		{Budget: &remitv1.BudgetWindow{}}, {Counting: 9},
	} {
		_, err := auditor.Intents.ListIntents(t.Context(), bad)
		tb.Refused(t, err, codes.InvalidArgument, "INVALID_REQUEST")
	}
}

func TestSearchDoesNotBetrayWithheldFacts(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Replace("    target: bank\n",
		"    facts: {seen: {path: '/payments?reference={params.invoice}', value: response.body.payments}}\n    fields: {payee: params.to}\n    target: bank\n"))
	in := bed.As("payer").Execute(withParam(payTo("1", "secret", 1), "from", "hr"))
	if tb.Is(t, in, denied); len(in.GetFields()) > 0 {
		t.Fatalf("its fields are shown: %v", in.GetFields())
	}
	finds(t, bed.As("payer"), &listing{Text: "secret"})
}

func TestErasureLeavesNoWordInTheDatabase(t *testing.T) {
	t.Parallel()
	for name, retain := range map[string]time.Duration{"on request": 0, "by retention": time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed := tb.New(t, tb.Options{}, searchable)
			db := connectTo(t, bed)
			auditor := bed.As("auditor")
			in := bed.As("payer").Execute(payTo("1", "Erika", 1))
			bed.As("payer").Propose(payTo("2", "acme", 1))
			must(db.Exec(t.Context(), `ANALYZE`))
			finds(t, auditor, &listing{Text: "erika"}, in)
			if retain == 0 {
				must(bed.As("operator").Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: in.GetId()}))
			} else {
				bed.Start(func(c *server.Config) { c.Retain = retain })
			}
			tb.Eventually(t, "the erasure", func() bool { return auditor.Get(in.GetId()).GetErased() })
			finds(t, auditor, &listing{Text: "erika"})
			var left string
			err := db.QueryRow(t.Context(), `SELECT concat((SELECT array_agg(f) FROM intent_fields f), (SELECT array_agg(terms) FROM log_summaries),
				(SELECT array_agg(s::text) FROM pg_stats s WHERE tablename LIKE 'intent%'))`).Scan(&left)
			if err != nil || strings.Contains(strings.ToLower(left), "erika") || !strings.Contains(left, "acme") {
				t.Errorf("the database holds %s (%v)", left, err)
			}
			if now := auditor.Get(in.GetId()); !proto.Equal(now.GetEffectAt(), in.GetEffectAt()) || proto.Equal(now.GetUpdatedAt(), in.GetEffectAt()) {
				t.Errorf("erasure moved the effect from %v to %v", in.GetEffectAt(), now.GetEffectAt())
			}
		})
	}
}

func TestSearchGoesByTheEffectOfOldIntentsToo(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	payer := bed.As("payer")
	auditor := bed.As("auditor")
	slow := payer.Execute(tb.Payment("slow", 60000))
	quick := payer.Execute(tb.Payment("quick", 1))
	payer.Execute(tb.Payment("never", 60000))
	bed.As("approver-a").Approve(slow)
	bed.As("approver-b").Approve(slow)
	slow = payer.Await(slow.GetId(), succeeded)
	must(bed.As("operator").Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: quick.GetId()}))
	window := must(auditor.Authority.GetBudgets(t.Context(), &remitv1.GetBudgetsRequest{})).GetBudgets()[0].GetWindow()
	db := connectTo(t, bed)
	for _, asReleaseOneLeftThem := range []bool{false, true} {
		if asReleaseOneLeftThem {
			must(db.Exec(t.Context(), `UPDATE intents SET (effect_at, proposer, charges, derived_version) = (NULL, NULL, NULL, NULL)`))
		}
		if got := auditor.Get(quick.GetId()).GetEffectAt(); got == nil || !proto.Equal(got, quick.GetEffectAt()) {
			t.Errorf("it took effect at %v, not %v", quick.GetEffectAt(), got)
		}
		finds(t, auditor, &listing{ByEffect: true}, slow, quick)
		finds(t, auditor, &listing{ByEffect: true, Since: slow.GetEffectAt()}, slow)
		finds(t, auditor, &listing{ByEffect: true, Until: slow.GetEffectAt()}, quick)
		finds(t, auditor, &listing{Budget: window, Proposer: "payer"}, quick, slow)
	}
}

// copyIntent adds older copies of an intent's row, as the statement's changes leave them.
func copyIntent(t *testing.T, bed *tb.Bed, in *remitv1.Intent, copies int, changes string) {
	must(connectTo(t, bed).Exec(t.Context(), fmt.Sprintf(`CREATE TEMP TABLE copies AS SELECT n, i.* FROM intents i, generate_series(1, %d) n WHERE id = '%s';
		UPDATE copies SET id = id || n, proposed_at = proposed_at - n * interval '1s', %s;
		ALTER TABLE copies DROP n;
		INSERT INTO intents SELECT * FROM copies`, copies, in.GetId(), changes)))
	bed.Vouch()
}

func TestASearchIsRefusedWhileItWouldLeaveOldIntentsOut(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	copyIntent(t, bed, bed.As("payer").Execute(tb.Payment("1", 1)), 1600, `proposer = NULL, derived_version = NULL`)
	request := &listing{Proposer: "payer", PageSize: 1, Counting: remitv1.Counting_COUNTING_ALL}
	tb.Eventually(t, "an answer", func() bool {
		found, err := bed.As("auditor").Intents.ListIntents(t.Context(), request)
		if err != nil {
			tb.Refused(t, err, codes.FailedPrecondition, "SEARCH_NOT_READY")
		} else if found.GetTotals().GetIntents() != 1601 {
			t.Errorf("it counted %v", found.GetTotals())
		}
		return err == nil
	})
}

func TestTotalsAreWholeOrSayThatTheyAreNot(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.File("more.yaml",
		`grants: {small: {to: stranger, rights: [inspect], actions: ["*"], resources: ["*"], max_amount: {EUR: 500}}}`))
	payer := bed.As("payer")
	paid := payer.Execute(tb.Payment("1", 100))
	payer.Execute(tb.Payment("2", 1000))
	payer.Execute(tb.Payment("3", 60000))
	payer.Execute(payTo("4", "blocked", 7))
	count := func(who string, how remitv1.Counting) string {
		totals := must(bed.As(who).Intents.ListIntents(t.Context(), &listing{PageSize: 1, Counting: how})).GetTotals()
		u := totals.GetUnits()[0]
		return fmt.Sprint(totals.GetIntents(), totals.GetPartial(), u.GetTookEffect().GetAmount(), u.GetOpen().GetAmount(), u.GetNoEffect().GetAmount())
	}
	expect := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("the totals are %s, want %s", got, want)
		}
	}
	expect(count("auditor", remitv1.Counting_COUNTING_QUICK), "4 false 1100 60000 7")
	expect(count("stranger", remitv1.Counting_COUNTING_QUICK), "2 false 100 0 7")
	copyIntent(t, bed, paid, 6000, `amount = 1`)
	expect(count("auditor", remitv1.Counting_COUNTING_QUICK), "5001 true 6097 60000 7")
	expect(count("auditor", remitv1.Counting_COUNTING_ALL), "6004 false 7100 60000 7")
	expect(count("stranger", remitv1.Counting_COUNTING_ALL), "6002 false 6100 0 7")
}

func TestABudgetSplitsIntoTheIntentsThatItCounts(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, mayDelegate, tb.Budgets("[{unit: EUR, amount: 900000, per: total}, {count: 9, rolling: 1h}]"),
		tb.File("more.yaml", `grants: {small: {to: stranger, rights: [resolve], actions: ["*"], resources: ["*"], max_amount: {EUR: 500}}}`))
	payer := bed.As("payer")
	worker := bed.With(delegate(t, payer, subAgent("pay-invoices", "worker")).GetToken())
	own := payer.Execute(tb.Payment("1", 1000))
	small := worker.Execute(tb.Payment("2", 200))
	payer.Execute(tb.Payment("waits", 60000))
	bed.Bank.Fail(bank.Decline)
	tb.Is(t, payer.Execute(tb.Payment("fails", 5)), failed)
	// The bank then shows two records of it, so it stays open.
	open := worker.Propose(tb.Payment("3", 30))
	bed.Bank.Book(bank.Payment{Reference: open.GetId(), From: "ops", To: "acme", Cents: 30})
	bed.Bank.Fail(bank.LoseReply)
	worker.Start(tb.Payment("3", 30))
	worker.Await(open.GetId(), escalated)

	for who, want := range map[string]string{
		"approver-a": "payer 1000+0, payer/worker 200+30, rest 0; payer/worker 1+1, payer 1+0, rest 0; ",
		"stranger":   "payer/worker 200+30, rest 1000; payer/worker 1+1, rest 1; ",
	} {
		var got strings.Builder
		for _, use := range must(bed.As(who).Authority.GetBudgets(t.Context(), &remitv1.GetBudgetsRequest{ByAgent: true})).GetBudgets() {
			for _, share := range use.GetShares() {
				fmt.Fprintf(&got, "%s %d+%d, ", share.GetProposer(), share.GetSpent(), share.GetReserved())
			}
			fmt.Fprintf(&got, "rest %d; ", use.GetUnattributed())
			finds(t, bed.As(who), &listing{Budget: use.GetWindow(), Proposer: "payer/worker"}, open, small)
			finds(t, payer, &listing{Budget: use.GetWindow()}, open, small, own)
			use.Window.Since.Seconds -= 7200
			use.Window.LastSlice.Seconds -= 7200
			finds(t, payer, &listing{Budget: use.GetWindow()})
		}
		if got.String() != want {
			t.Errorf("%s sees %s, want %s", who, &got, want)
		}
	}
}

func TestABudgetIsSeenByThoseWhoJudgeUnderIt(t *testing.T) {
	t.Parallel()
	cases := []struct{ grant, sees string }{
		{`rights: [approve], actions: ["*.send"], resources: ["*"]`, ",account/hr,account/ops"},
		{`rights: [inspect], actions: [payment.send], resources: ["*/ops"]`, ",account/ops"},
		{`rights: [resolve], actions: ["*"], resources: ["*"], max_amount: {USD: 1}`, "account/hr,account/ops"},
		{`rights: [approve], actions: ["*"], resources: ["card/*"]`, ""},
		{`rights: [propose], actions: ["*"], resources: ["*"]`, ""},
	}
	principals := "principals:\n"
	grants := "grants:\n"
	for i, c := range cases {
		principals += fmt.Sprintf("  judge-%d: {kind: human}\n", i)
		grants += fmt.Sprintf("  judge-%d: {to: judge-%[1]d, %s}\n", i, c.grant)
	}
	bed := tb.New(t, tb.Options{}, tb.File("more.yaml", principals+grants), tb.Replace("[account/ops]", "[account/*]"),
		tb.Budgets("[{unit: EUR, amount: 900, per: total}, {count: 9, per: total, each: resource}]"))
	bed.As("payer").Execute(tb.Payment("1", 1))
	bed.As("payer").Execute(withParam(tb.Payment("2", 1), "from", "hr"))
	for i, c := range cases {
		var subjects []string
		uses := must(bed.As(fmt.Sprint("judge-", i)).Authority.GetBudgets(t.Context(), &remitv1.GetBudgetsRequest{})).GetBudgets()
		for _, use := range uses {
			subjects = append(subjects, use.GetSubject())
		}
		if got := strings.Join(subjects, ","); got != c.sees || (c.sees == "") != (uses == nil) {
			t.Errorf("%s sees %q, want %q", c.grant, subjects, c.sees)
		}
	}
}

func TestSearchFindsWhatWasCommonLongAgo(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, searchable)
	in := bed.As("payer").Execute(payTo("1", "Northwind", 7))
	// The oldest 2,500 are like it. They are too many to be named one by one, and too far back for a walk.
	copyIntent(t, bed, in, 16000, `effect_at = effect_at - n * interval '1s', amount = CASE WHEN n > 13500 THEN 7 ELSE 1 END`)
	must(connectTo(t, bed).Exec(t.Context(), `INSERT INTO intent_fields SELECT i.proposed_at, i.id, names,
		CASE WHEN amount = 7 THEN words ELSE '' END, CASE WHEN amount = 7 THEN grams ELSE '{}' END FROM intents i, intent_fields f WHERE i.id <> f.id`))
	for _, request := range []*listing{{Text: "north"}, {Text: "north", ByEffect: true}, {MinAmount: new(int64(7))}} {
		request.PageSize = 2
		request.Counting = remitv1.Counting_COUNTING_ALL
		all := must(bed.As("auditor").Intents.ListIntents(t.Context(), request))
		request.Counting = remitv1.Counting_COUNTING_QUICK
		quick := must(bed.As("auditor").Intents.ListIntents(t.Context(), request)).GetTotals()
		request.PageToken = all.GetNextPageToken()
		next := must(bed.As("auditor").Intents.ListIntents(t.Context(), request)).GetIntents()
		if all.GetTotals().GetIntents() != 2501 || !quick.GetPartial() || quick.GetIntents() != 2 || next[0].GetId() != in.GetId()+"13502" {
			t.Errorf("%v counts %v, or quickly %v, and goes on with %s", request, all.GetTotals(), quick, next[0].GetId())
		}
	}
}
