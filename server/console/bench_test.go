package console_test

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	tb "github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/internal/textsearch"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var benchIntents = flag.Int("intents", 100_000, "how many intents BenchmarkPages loads; at least 6,000")

// load copies three real intents, each with its first receipt, over the last 30 days: of each hundred,
// 94 have succeeded, 5 were denied and 1 awaits approval. Twenty sub-agents proposed them, and each has
// its own invoice. A third go to Acme, one in a hundred to Northwind, and the rest to 5,000 suppliers.
//
// The copies stay out of the tree, but get the summaries that searches go by: one for 64 intents, which
// is a tile of their receipts.
func load(b *testing.B, bed *tb.Bed) (waiting *remitv1.Intent) {
	payer := bed.As("payer")
	paid, denied := payer.Execute(payment("a", "acme", 100)), payer.Execute(payment("b", "blocked", 100))
	waiting = payer.Execute(payment("c", "acme", 60000))
	must(payer.Audit.GetCheckpoint(b.Context(), &remitv1.GetCheckpointRequest{}))
	db := must(pgx.Connect(b.Context(), bed.DatabaseURL))
	defer db.Close(b.Context())
	must(db.Exec(b.Context(), fmt.Sprintf(`
		CREATE TEMP TABLE copies AS SELECT n, 'in_' || translate(left(md5(n::text), 26), '0189', 'wxyz') AS copy, i.*
			FROM generate_series(1, %d) n JOIN intents i ON i.id = CASE WHEN n %% 100 = 0 THEN '%s' WHEN n %% 100 <= 5 THEN '%s' ELSE '%s' END;
		ALTER TABLE receipts DISABLE TRIGGER queue_unsealed;
		INSERT INTO receipts (time, seq, chain, kind, actor, mac, body, detail)
			SELECT r.time, 0, c.copy, r.kind, r.actor, r.mac, r.body, r.detail FROM copies c JOIN receipts r ON r.chain = c.id AND r.seq = 0;
		ALTER TABLE receipts ENABLE TRIGGER queue_unsealed;
		UPDATE copies SET id = copy, due = NULL, resources = ARRAY['account/' || n %% 1000],
			proposed_at = proposed_at - interval '30 days' * (1 - n::float / %[1]d), effect_at = effect_at - interval '30 days' * (1 - n::float / %[1]d),
			proposer = 'payer/' || n %% 20, parties = ARRAY['payer', 'payer/' || n %% 20];
		INSERT INTO log_summaries (tile, earliest, latest, min_amount, max_amount, terms)
			SELECT 1000 + n / 64, min(proposed_at), max(proposed_at), min(amount), max(amount),
				(SELECT terms FROM log_summaries WHERE tile = 0) || string_agg('resource=' || resources[1] || E'\n', '')
			FROM copies GROUP BY n / 64`, *benchIntents, waiting.GetId(), denied.GetId(), paid.GetId())))
	loadFields(b, db)
	must(db.Exec(b.Context(), `ALTER TABLE copies DROP n, DROP copy; INSERT INTO intents SELECT * FROM copies ORDER BY proposed_at; DROP TABLE copies`))
	bed.Vouch()
	must(db.Exec(b.Context(), `VACUUM ANALYZE`))
	return waiting
}

func loadFields(b *testing.B, db *pgx.Conn) {
	var rows [][]any
	var n int
	var id string
	var proposedAt time.Time
	copies := must(db.Query(b.Context(), `SELECT n, id, proposed_at FROM copies ORDER BY n`))
	must(pgx.ForEachRow(copies, []any{&n, &id, &proposedAt}, func() error {
		payee := fmt.Sprintf("supplier %04dx ltd", n%5000)
		if n%100 == 50 {
			payee = "northwind paper"
		} else if n%3 == 0 {
			payee = "acme"
		}
		words := fmt.Sprintf("inv-%07d\n%s", n, payee)
		rows = append(rows, []any{proposedAt, id, []string{"invoice", "payee"}, words, textsearch.Grams(textsearch.Words(words))})
		return nil
	}))
	must(db.CopyFrom(b.Context(), pgx.Identifier{"intent_fields"}, []string{"proposed_at", "id", "names", "words", "grams"}, pgx.CopyFromRows(rows)))
}

// BenchmarkPages times whole pages over HTTP, from the cookie to the last byte.
func BenchmarkPages(b *testing.B) {
	bed := newBed(b, payeeAndInvoice)
	waiting := load(b, bed)
	day := time.Now().AddDate(0, 0, -10).Format(time.DateOnly)
	byEffect := "by=effect&zone=Europe/Berlin&since=" + day + "&until=" + day
	budget := "budget=" + totalBudget
	for _, stop := range []stop{
		{"inbox", "approver-a", "/", "Next page"},
		{"intent", "approver-a", pathOf(waiting), "Your decision"},
		{"search", "auditor", "/search", "Next page"},
		{"search-by-state", "auditor", "/search?state=DENIED", "Next page"},
		{"search-as-approver", "approver-a", "/search?min=50000", "Next page"},
		{"search-rare-resource", "auditor", "/search?resource=account/77", "to acme"},
		{"search-no-match", "auditor", "/search?approver=operator", "No intent matches"},
		{"search-common-payee", "auditor", "/search?q=ACME", "Took effect"},
		{"search-regular-payee", "auditor", "/search?q=northw", "Took effect"},
		{"search-rare-payee", "auditor", "/search?q=supplier+0077x", "Took effect"},
		{"search-invoice", "auditor", "/search?q=inv-0004711", "1 intent"},
		{"search-no-payee", "auditor", "/search?q=nobody", "No intent matches"},
		{"search-two-letters", "auditor", "/search?q=zq", "No intent matches"},
		{"search-payee-as-approver", "approver-a", "/search?q=acme", "that you may see"},
		{"search-by-effect", "auditor", "/search?" + byEffect, "Took effect"},
		{"search-payee-on-a-day", "auditor", "/search?q=northw&" + byEffect, "Took effect"},
		{"search-payee-by-effect", "auditor", "/search?q=northw&by=effect", "Took effect"},
		{"search-budget-and-agent", "auditor", "/search?proposer=payer/7&" + budget, "Took effect"},
		{"search-count-all", "auditor", "/search?count=all", "Took effect"},
		{"budgets", "approver-a", "/budgets", "By agent"},
		{"budget-by-agent", "auditor", "/budgets?" + budget, "payer/7"},
		{"outcomes-day", "auditor", "/outcomes", "payer/7"},
		{"outcomes", "auditor", "/outcomes?span=month", "Succeeded"},
	} {
		b.Run(stop.name, func(b *testing.B) {
			p := signedIn(b, bed, stop.who)
			var times []time.Duration
			for b.Loop() {
				start := time.Now()
				if page := p.get(stop.path).is(http.StatusOK); !strings.Contains(page.body, stop.says) {
					b.Fatalf("%s does not say %q", stop.path, stop.says)
				}
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(times[len(times)-1].Seconds()*1000, "slowest-ms")
		})
	}
}
