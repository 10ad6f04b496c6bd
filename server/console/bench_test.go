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
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var benchIntents = flag.Int("intents", 100_000, "how many intents BenchmarkPages loads; at least 6,000")

// load copies three real intents, each with its first receipt, over the last 30 days: of each hundred,
// 94 have succeeded, 5 were denied and 1 awaits approval. The copies stay out of the tree, but
// get the summaries that searches go by: one for 64 intents, which is a tile of their receipts.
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
		UPDATE copies SET id = copy, due = NULL, proposed_at = now() - interval '30 days' * (1 - n::float / %[1]d), resources = ARRAY['account/' || n %% 1000];
		INSERT INTO log_summaries (tile, earliest, latest, min_amount, max_amount, terms)
			SELECT 1000 + n / 64, min(proposed_at), max(proposed_at), min(amount), max(amount),
				(SELECT terms FROM log_summaries WHERE tile = 0) || string_agg('resource=' || resources[1] || E'\n', '')
			FROM copies GROUP BY n / 64;
		ALTER TABLE copies DROP n, DROP copy;
		INSERT INTO intents SELECT * FROM copies ORDER BY proposed_at;
		ANALYZE`, *benchIntents, waiting.GetId(), denied.GetId(), paid.GetId())))
	return waiting
}

// BenchmarkPages times whole pages over HTTP, from the cookie to the last byte.
func BenchmarkPages(b *testing.B) {
	bed := newBed(b)
	waiting := load(b, bed)
	for _, stop := range []stop{
		{"inbox", "approver-a", "/", "Next page"},
		{"intent", "approver-a", pathOf(waiting), "Your decision"},
		{"search", "auditor", "/search", "Next page"},
		{"search-by-state", "auditor", "/search?state=DENIED", "Next page"},
		{"search-as-approver", "approver-a", "/search?min=50000", "Next page"},
		{"search-rare-resource", "auditor", "/search?resource=account/77", "to acme"},
		{"search-no-match", "auditor", "/search?approver=operator", "No intent matches"},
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
