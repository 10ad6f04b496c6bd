package sql_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/tests/conntest"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	v1 "github.com/remit/remit/proto/remit/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type shop struct {
	tb.Example
	t   *testing.T
	url string
	db  *pgx.Conn
}

// open serves the bundle as it is, with a second database for the shop.
func open(t *testing.T) shop {
	t.Parallel()
	url := pgtest.URL(t)
	db, err := pgx.Connect(t.Context(), url)
	conntest.Must(t, err)
	t.Cleanup(func() { db.Close(context.Background()) })
	schema, err := os.ReadFile("schema.sql")
	conntest.Must(t, err)
	_, err = db.Exec(t.Context(), string(schema))
	conntest.Must(t, err)
	return shop{tb.Serve(t, ".", map[string]string{"SHOP_URL": url}), t, url, db}
}

func (s shop) number(query string) (n int) {
	s.t.Helper()
	conntest.Must(s.t, s.db.QueryRow(s.t.Context(), query).Scan(&n))
	return n
}

func (s shop) credited(want int) {
	s.t.Helper()
	if got := s.number("SELECT sum(credit_cents) FROM customers"); got != want {
		s.t.Fatalf("the customers have %d cents; want %d", got, want)
	}
}

func crediting(ticket, customer string, cents int) *v1.Proposal {
	return tb.Asking("credit.add", ticket, fmt.Sprintf(`{"ticket":%q,"customer":%q,"cents":%d}`, ticket, customer, cents))
}

func TestUpdatesAreBounded(t *testing.T) {
	s := open(t)
	support := s.As("support")
	in := tb.Is(t, support.Execute(crediting("a", "c-1", 500)), v1.State_STATE_SUCCEEDED)
	if got := fmt.Sprint(in.GetResult().GetStructValue().AsMap()["rows"]); got != "[map[credit_cents:500]]" {
		t.Errorf("the result has rows %s", got)
	}
	tb.Is(t, support.Execute(crediting("b", "c-1' OR 'a' = 'a", 500)), v1.State_STATE_FAILED, "TARGET_REFUSED")
	s.number("UPDATE customers SET credit_cents = 49900 WHERE id = 'c-2' RETURNING 1")
	tb.Is(t, support.Execute(crediting("c", "c-2", 101)), v1.State_STATE_FAILED, "TARGET_REFUSED")
	tb.Is(t, support.Execute(crediting("d", "c-1", 2501)), v1.State_STATE_AWAITING_APPROVAL)
	s.credited(50400)

	tb.Is(t, support.Execute(tb.Asking("orders.hold", "too many", `{"customer":"c-2"}`)), v1.State_STATE_FAILED, "TARGET_REFUSED")
	tb.Is(t, support.Execute(tb.Asking("orders.hold", "few", `{"customer":"c-1"}`)), v1.State_STATE_SUCCEEDED)
	if held := s.number("SELECT count(*) FROM orders WHERE state = 'held'"); held != 3 {
		t.Errorf("%d orders are held", held)
	}
}

func TestAConnectionCutDuringCommit(t *testing.T) {
	for name, c := range map[string]struct {
		fault    conntest.AtCommit
		attempts int32
	}{
		"COMMIT is lost":     {func(_, hangUp func()) { hangUp() }, 2},
		"its answer is lost": {func(forward, hangUp func()) { hangUp(); forward() }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t)
			s.Env.Store("SHOP_URL", conntest.CutCommit(t, s.url, c.fault))
			in := tb.Is(t, s.As("support").Execute(crediting("a", "c-1", 500)), v1.State_STATE_SUCCEEDED)
			wasUnknown := slices.ContainsFunc(s.As("auditor").Receipts(in.GetId()), func(r *v1.Receipt) bool { return r.GetState() == v1.State_STATE_UNKNOWN })
			if s.credited(500); in.GetAttempts() != c.attempts || !wasUnknown {
				t.Errorf("%d attempts; was unknown: %t", in.GetAttempts(), wasUnknown)
			}
		})
	}
}

func TestACommitThatArrivesAfterRecoveryHasBegun(t *testing.T) {
	s := open(t)
	s.Env.Store("SHOP_URL", conntest.CutCommit(t, s.url, func(forward, hangUp func()) {
		hangUp()
		tb.Eventually(t, "the fence to wait for the marker", func() bool {
			return s.number("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
		})
		forward()
	}))
	in := tb.Is(t, s.As("support").Execute(crediting("a", "c-1", 500)), v1.State_STATE_SUCCEEDED)
	if s.credited(500); in.GetAttempts() != 1 {
		t.Errorf("%d attempts", in.GetAttempts())
	}
}

func TestDrill(t *testing.T) {
	s := open(t)
	s.Drill("credit.add", `{"ticket":"{trial}","customer":"c-1","cents":1}`)
	// The last trial's fence may win its race.
	if cents := s.number("SELECT sum(credit_cents) FROM customers"); cents < 3 || cents != s.number("SELECT count(result) FROM remit_markers") {
		t.Errorf("the drill gave %d cents", cents)
	}
}
