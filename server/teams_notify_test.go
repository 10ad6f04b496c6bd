package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

// listeners keeps one line for each event, by the path that it was posted to.
type listeners struct {
	url   string
	mu    sync.Mutex
	heard map[string][]string
}

func newListeners(t *testing.T) *listeners {
	l := &listeners{heard: map[string][]string{}}
	s := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event action.Event
		if err := json.Unmarshal(must(io.ReadAll(r.Body)), &event); err != nil || event.Data.Team == nil {
			t.Errorf("an event without its team: %+v, %v", event, err)
			return
		}
		d := event.Data
		l.mu.Lock()
		defer l.mu.Unlock()
		l.heard[r.URL.Path] = append(l.heard[r.URL.Path], fmt.Sprintf("%s [%s] %s %d/%d %s", event.Type, *d.Team, d.Action, d.Members, d.Amount, d.Message))
	}))
	t.Cleanup(s.Close)
	l.url = s.URL
	return l
}

func (l *listeners) at(path string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(slices.Values(l.heard[path]))
}

// hooksTo declares so many hooks, whose names have the prefix, that post to /PREFIX.
func hooksTo(url, prefix string, count int) tb.Edit {
	text := fmt.Sprintf("targets:\n  %schat: {timeout: 5m, http: {url: %q}}\nnotify:\n", prefix, url)
	for i := range count {
		text += fmt.Sprintf("  %speople%d: {target: %[1]schat, path: /%[1]s, states: [awaiting_approval, break], when: event.data.team != \"nobody\"}\n", prefix, i)
	}
	return tb.File("notify.yaml", text)
}

func TestP14ATeamsHooksAndMetricsTellOnlyOfThatTeam(t *testing.T) {
	t.Parallel()
	l := newListeners(t)
	both := tb.Replace("  audit:", "  both: {to: stranger, rights: [propose, execute], teams: [billing, payroll]}\n  audit:")
	files := bundle.Join(map[string]bundle.Files{
		"":        tb.Root(t, both, hooksTo(l.url, "", 1), tb.File("changes.yaml", "changes: {approvals: [{group: security, count: 1}]}")),
		"billing": tb.Folder(t, "billing", hooksTo(l.url, "billing.", 1)),
		"payroll": tb.Folder(t, "payroll", hooksTo(l.url, "payroll.", 1)),
	})
	bed := tb.NewTeams(t, tb.Options{Files: files, Configure: func(c *server.Config) { c.MetricsAddr = "127.0.0.1:0" }})
	db := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	defer db.Close(t.Context())

	waiting := bed.As("billing.agent").Execute(tb.TeamPayment("billing", "alone", 60_000))
	bed.As("stranger").ProposeBatch(&remitv1.ExecuteBatchRequest{IdempotencyKey: "both", Proposals: []*remitv1.Proposal{
		tb.TeamPayment("billing", "a", 70_000), tb.TeamPayment("payroll", "b", 80_000), tb.TeamPayment("payroll", "c", 90_000),
	}})
	must(bed.As("payroll-admin").Authority.CreateToken(t.Context(), &remitv1.CreateTokenRequest{Principal: "payroll.agent"}))
	must(db.Exec(t.Context(), `INSERT INTO breaks (opened_at, kind, intent_id, action, message)
		VALUES (now(), 'stray', '', 'billing.pay', 'stray'), (now(), 'tampered', '', 'payroll.pay', 'tampered')`))
	// This row is as one that was stored when the hook was another's.
	must(db.Exec(t.Context(), `INSERT INTO notifications (id, hook, state, intent_id, break_id, happened_at)
		VALUES ('msg_stale', 'payroll.people0', 'awaiting_approval', $1, 0, now())`, waiting.GetId()))

	tb.Eventually(t, "the root to hear everything, and no notification to be left", func() bool {
		var left int
		return len(l.at("/")) == 5 && db.QueryRow(t.Context(), `SELECT count(*) FROM notifications`).Scan(&left) == nil && left == 0
	})
	for path, want := range map[string][]string{
		"/billing.": {"batch.awaiting_approval [billing] billing.pay 1/70000", "break.opened [billing] billing.pay 0/0 stray", "intent.awaiting_approval [billing] billing.pay 0/60000"},
		"/payroll.": {"batch.awaiting_approval [payroll] payroll.pay 2/170000", "intent.awaiting_approval [payroll] remit."},
		"/":         {"batch.awaiting_approval [] billing.pay 3/240000", "break.opened [] payroll.pay", "break.opened [billing]", "intent.awaiting_approval [billing]", "intent.awaiting_approval [payroll]"},
	} {
		if heard := l.at(path); !slices.EqualFunc(heard, want, strings.HasPrefix) {
			t.Errorf("%s heard\n%s", path, strings.Join(heard, "\n"))
		}
	}

	tb.Is(t, bed.As("payroll.agent").Execute(tb.TeamPayment("payroll", "small", 100)), succeeded)
	metrics := scrape(t, bed)
	wantLines(t, []string{metrics},
		`remit_intents_open{state="AWAITING_APPROVAL",team="billing"} 2`, `remit_intents_open{state="AWAITING_APPROVAL",team="payroll"} 2`,
		`remit_intents_open{state="AWAITING_APPROVAL"} 1`, `remit_oldest_unknown_seconds{team="payroll"} 0`,
		`remit_breaks_open{team="billing"} 1`, `remit_breaks_open{team="payroll"} 0`,
		`remit_intents_total{action="payroll.pay",state="SUCCEEDED",team="payroll"} 1`, `remit_call_seconds_count{target="payroll.bank",team="payroll"} 1`,
		`grant="payroll.pays",team="payroll"} 100`)
	if strings.Contains(metrics, `team=""`) {
		t.Error("the root's series have an empty label")
	}
}

func TestATeamsHangingWebhooksHoldUpNoOtherTeams(t *testing.T) {
	t.Parallel()
	l := newListeners(t)
	var hanging atomic.Int64
	release := make(chan struct{})
	dead := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		hanging.Add(1)
		<-release
	}))
	defer dead.Close()
	defer close(release)
	bed := tb.NewTeams(t, tb.Options{Files: bundle.Join(map[string]bundle.Files{
		"":        tb.Root(t),
		"billing": tb.Folder(t, "billing", hooksTo(dead.URL, "billing.", 32)),
		"payroll": tb.Folder(t, "payroll", hooksTo(l.url, "payroll.", 1)),
	})})
	// That is more deliveries than a replica makes at once.
	for i := range 20 {
		bed.As("billing.agent").Propose(tb.TeamPayment("billing", fmt.Sprint(i), 60_000))
	}
	tb.Eventually(t, "billing's deliveries to hang", func() bool { return hanging.Load() > 0 })
	bed.As("payroll.agent").Propose(tb.TeamPayment("payroll", "salary", 60_000))
	tb.Eventually(t, "payroll's hook to be told", func() bool { return len(l.at("/payroll.")) == 1 })
}
