package faults_test

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func (r *rig) admin() *pgx.Conn {
	conn, err := pgx.Connect(r.t.Context(), r.direct)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// readOnly makes the ledger refuse writes. When they return, the connections made meanwhile stay
// read-only, like those to a primary that has become a standby.
func (r *rig) readOnly() (writable func()) {
	conn := r.admin()
	set := func(on bool) {
		if _, err := conn.Exec(r.t.Context(), "ALTER DATABASE "+conn.Config().Database+" SET default_transaction_read_only = "+strconv.FormatBool(on)); err != nil {
			r.t.Fatal(err)
		}
	}
	set(true)
	r.proxy.Cut()
	return func() { set(false) }
}

func (r *rig) get(id string) *remitv1.Intent {
	r.t.Helper()
	return persist(r.t, func() (*remitv1.GetIntentResponse, error) {
		return r.payer.Intents.GetIntent(r.t.Context(), &remitv1.GetIntentRequest{IntentId: id})
	}).GetIntent()
}

func (r *rig) await(id string, state remitv1.State) {
	r.t.Helper()
	tb.Eventually(r.t, state.String(), func() bool { return r.get(id).GetState() == state })
}

// startHeld returns once an attempt is inside the bank. pay lets it go on, and waits for the payment.
func (r *rig) startHeld() (id string, pay func()) {
	release, open := latch(r.t)
	r.Bank.Fail(bank.Hold(release))
	id = r.payer.Start(tb.Payment("held", 100)).GetId()
	tb.Eventually(r.t, "the request", func() bool { return len(r.Bank.Requests()) == 1 })
	return id, func() {
		open()
		tb.Eventually(r.t, "the payment", func() bool { return len(r.Bank.Payments()) == 1 })
	}
}

func (r *rig) refusesToExecute() {
	r.t.Helper()
	// More than there are connections, so that fresh ones are tried too.
	for range 20 {
		_, err := r.payer.Intents.Execute(r.t.Context(), tb.Executing(tb.Payment("a", 100), time.Second))
		tb.Refused(r.t, err, codes.Unavailable, "DATABASE_UNAVAILABLE")
	}
}

func TestNothingIsSentWhileTheDatabaseIsReadOnly(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{})
	writable := r.readOnly()
	r.refusesToExecute()
	r.Paid(0, 0)
	writable()
	tb.Is(t, r.execute(tb.Payment("a", 100)), succeeded)
	r.Paid(1, 1)
	r.end()
}

func TestAnOutcomeIsNotReportedUntilTheDatabaseCanStoreIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{}, tb.Timeout("60s"))
	r.Bank.HideRecords(true)
	id, pay := r.startHeld()
	writable := r.readOnly()
	pay()
	r.refusesToExecute()
	tb.Is(t, r.get(id), executing)
	writable()
	r.await(id, succeeded)
	r.Paid(1, 1)
	r.end()
}

// No request comes to wear out the read-only connections, so recovery must drop them itself.
func TestRecoveryGoesOnWhenWritesReturn(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{})
	r.Bank.Fail(bank.Processing)
	id := r.execute(tb.Payment("a", 100)).GetId()
	tb.Eventually(t, "a readback", func() bool { return slices.Contains(story(r.payer, id), "readback processing") })
	time.Sleep(2 * time.Second) // until the sequencer too has nothing to write
	writable := r.readOnly()
	r.Bank.Settle(r.Bank.Payments()[0].ID, bank.StatusSettled)
	for range 20 {
		r.get(id)
		time.Sleep(50 * time.Millisecond)
	}
	writable()
	r.await(id, succeeded)
	r.Paid(1, 1)
	r.end()
}

func TestAnOutageIsUnavailableAndHealsWithoutARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{}, tb.Timeout("60s"))
	id, pay := r.startHeld()
	r.proxy.SetDown(true)
	pay()
	r.refusesToExecute()
	_, err := r.payer.Intents.GetIntent(t.Context(), &remitv1.GetIntentRequest{IntentId: id})
	tb.Refused(t, err, codes.Unavailable, "DATABASE_UNAVAILABLE")
	if alive, ready := probe(t, r.Replica, "/healthz"), probe(t, r.Replica, "/readyz"); alive != 200 || ready != 503 {
		t.Errorf("with no database, /healthz is %d and /readyz is %d", alive, ready)
	}
	r.Paid(1, 1)

	r.proxy.SetDown(false)
	tb.Eventually(t, "readiness", func() bool { return probe(t, r.Replica, "/readyz") == 200 })
	r.await(id, succeeded)
	if steps := story(r.payer, id); !slices.Contains(steps, "effect succeeded") {
		t.Errorf("the reply did not outlive the outage: %q", steps)
	}
	tb.Is(t, r.execute(tb.Payment("a", 100)), succeeded)
	r.Paid(2, 2)
	r.end()
}

func probe(t *testing.T, r *tb.Replica, path string) int {
	resp, err := http.Get("http://" + r.HTTPAddr() + path)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode
}
