package faults_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

func (r *rig) sql(conn *pgx.Conn, statement string) {
	r.t.Helper()
	if _, err := conn.Exec(r.t.Context(), statement); err != nil {
		r.t.Fatal(err)
	}
}

// promptly gives a call far more time than it needs, and less than any limit that would end a stall.
func (r *rig) promptly(what string, call func(context.Context) error) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 14*time.Second)
	defer cancel()
	if err := call(ctx); err != nil {
		r.t.Fatalf("%s: %v", what, err)
	}
}

const secondPayer = `
grants:
  pay-too: {to: stranger, rights: [propose, execute], actions: [payment.*], resources: ["*"]}`

func TestALockedRowHoldsUpOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	for name, lock := range map[string]string{
		"an intent":      `SELECT FROM intents FOR UPDATE`,
		"a budget":       `SELECT FROM meters FOR UPDATE`,
		"a business key": `SELECT FROM business_keys FOR UPDATE`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, tb.Options{}, tb.File("more.yaml", secondPayer), tb.Timeout("60s"))
			operator, stranger := r.other().As("operator"), r.As("stranger")
			// Recording a failure writes the intent, and gives back its budget and its key.
			release, answer := latch(t)
			held := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if len(r.Bank.Requests()) == 0 {
					r.Bank.Fail(bank.Status(402))
					defer func() { <-release }()
				}
				r.Bank.ServeHTTP(w, req)
			}))
			t.Cleanup(held.Close)
			t.Cleanup(answer)
			r.Env.Store("BANK_URL", held.URL)
			id := r.payer.Start(tb.Payment("locked", 100)).GetId()
			tb.Eventually(t, "the request", func() bool { return len(r.Bank.Requests()) == 1 })
			admin := r.admin()
			r.sql(admin, `BEGIN; `+lock)
			answer()
			time.Sleep(100 * time.Millisecond) // lets its commit get ahead

			r.promptly("paying", func(ctx context.Context) error {
				for i := range 5 {
					resp, err := stranger.Intents.Execute(ctx, tb.Executing(tb.Payment(fmt.Sprint(i), 100), time.Minute))
					if resp.GetIntent().GetState() != succeeded {
						return fmt.Errorf("%v, %w", resp.GetIntent().GetState(), err)
					}
				}
				return nil
			})
			r.promptly("freezing", func(ctx context.Context) error {
				return errOf(operator.Authority.Freeze(ctx, &remitv1.FreezeRequest{Principal: "stranger"}))
			})
			tb.Is(t, r.get(id), executing)
			r.sql(admin, `ROLLBACK`)
			r.await(id, failed)
			r.Paid(5, 6)
			r.end()
		})
	}
}

func TestALockedTableDoesNotHoldUpAFreeze(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{})
	operator := r.As("operator")
	id := r.execute(tb.Payment("first", 100)).GetId()
	admin := r.admin()
	r.sql(admin, `BEGIN; LOCK intents`)
	var blocked sync.WaitGroup
	for i := range 40 {
		blocked.Go(func() { _, _ = r.payer.Intents.GetIntent(t.Context(), &remitv1.GetIntentRequest{IntentId: id}) })
		blocked.Go(func() { _, _ = r.payer.Intents.Execute(t.Context(), tb.Executing(tb.Payment(fmt.Sprint(i), 100), 0)) })
	}
	time.Sleep(500 * time.Millisecond) // lets them take every connection that they can
	r.promptly("freezing", func(ctx context.Context) error {
		return errOf(operator.Authority.Freeze(ctx, &remitv1.FreezeRequest{}))
	})
	r.sql(admin, `ROLLBACK`)
	blocked.Wait()
	r.Paid(1, 1)
	r.end()
}

func TestConnectionsThatGoSilentAreReplaced(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{})
	operator := r.As("operator")
	id := r.execute(tb.Payment("before", 100)).GetId()
	// Reads that wait for a lock open every connection that they can.
	admin := r.admin()
	r.sql(admin, `BEGIN; LOCK intents`)
	var busy sync.WaitGroup
	for range 30 {
		busy.Go(func() { _, _ = r.payer.Intents.GetIntent(t.Context(), &remitv1.GetIntentRequest{IntentId: id}) })
	}
	time.Sleep(time.Second)
	r.sql(admin, `ROLLBACK`)
	busy.Wait()
	r.proxy.Silence()
	if ready := probe(t, r.Replica, "/readyz"); ready != 503 {
		t.Errorf("/readyz is %d", ready)
	}
	r.promptly("freezing", func(ctx context.Context) (err error) {
		for range 3 {
			if err = errOf(operator.Authority.Freeze(ctx, &remitv1.FreezeRequest{Principal: "stranger"})); err == nil {
				break
			}
		}
		return err
	})
	tb.Is(t, r.execute(tb.Payment("after", 100)), succeeded)
	tb.Eventually(t, "readiness", func() bool { return probe(t, r.Replica, "/readyz") == 200 })
	r.Paid(2, 2)
	r.end()
}

func TestOneConnectionIsEnough(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{})
	small := r.Start(func(c *server.Config) { c.DatabaseURL += "&pool_max_conns=1" })
	operator := small.As("operator")
	r.promptly("revoking a token", func(ctx context.Context) error {
		token, err := operator.Authority.CreateToken(ctx, &remitv1.CreateTokenRequest{Principal: "stranger"})
		if err != nil {
			return err
		}
		return errOf(operator.Authority.RevokeToken(ctx, &remitv1.RevokeTokenRequest{TokenId: token.GetTokenId()}))
	})
	tb.Is(t, small.As("payer").Execute(tb.Payment("a", 100)), succeeded)
	r.end()
}

func TestAReadbackThatOutlastsItsLeaseIsNotBegunAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{}, tb.Timeout("60s"))
	r.other()
	var readbacks atomic.Int64
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodGet {
			readbacks.Add(1)
			time.Sleep(8 * time.Second)
		}
		r.Bank.ServeHTTP(w, req)
	}))
	t.Cleanup(slow.Close)
	r.Env.Store("BANK_URL", slow.URL)
	r.Bank.Fail(bank.LoseReply)
	tb.Is(t, r.execute(tb.Payment("a", 100)), succeeded)
	if n := readbacks.Load(); n != 1 {
		t.Errorf("the bank was read %d times", n)
	}
	r.end()
}

// startUnknown leaves payments UNKNOWN that the bank has made, and stops the only replica.
func (r *rig) startUnknown(n int) (ids []string) {
	r.Bank.HideRecords(true)
	for i := range n {
		r.Bank.Fail(bank.LoseReply)
		ids = append(ids, r.payer.Start(tb.Payment(fmt.Sprint(i), 100)).GetId())
		r.await(ids[i], unknown)
	}
	r.Stop(time.Minute)
	r.Bank.HideRecords(false)
	return ids
}

func TestADamagedRowStopsOnlyItsOwnIntent(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{})
	token := r.Token("auditor")
	ids := r.startUnknown(3)
	admin := r.admin()
	r.sql(admin, `UPDATE intents SET progress = '\xff00' WHERE id = '`+ids[0]+`'`)
	r.sql(admin, `UPDATE intents SET updated_at = 'infinity' WHERE id = '`+ids[1]+`'`)
	r.sql(admin, `UPDATE intents SET due = now()`)
	auditor := r.Start().With(token)
	auditor.Await(ids[2], succeeded)
	tb.Is(t, auditor.Get(ids[0]), remitv1.State_STATE_ESCALATED, "ROW_DAMAGED")
	if list, err := auditor.Intents.ListIntents(t.Context(), &remitv1.ListIntentsRequest{}); len(list.GetIntents()) != 3 {
		t.Errorf("the list has %d intents: %v", len(list.GetIntents()), err)
	}
	if _, err := auditor.Authority.GetBudgets(t.Context(), &remitv1.GetBudgetsRequest{}); err != nil {
		t.Error(err)
	}
	tb.Eventually(t, "a break for each", func() bool {
		list, _ := auditor.Audit.ListBreaks(t.Context(), &remitv1.ListBreaksRequest{})
		return len(slices.DeleteFunc(list.GetBreaks(), func(b *remitv1.Break) bool { return b.GetKind() != "damaged_intent" })) == 2
	})
}

func TestAnIntentWithFieldsOfANewerReleaseIsShownAndLeftAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{})
	id := r.payer.Propose(tb.Payment("a", 100)).GetId()
	// One more entry in the CBOR map, whose first byte counts them: field 99 is true.
	r.sql(r.admin(), `UPDATE intents SET progress = set_byte(progress, 0, get_byte(progress, 0) + 1) || '\x1863f5'::bytea`)
	r.Vouch()
	_, err := r.payer.Intents.Execute(t.Context(), tb.ExecutingID(id, time.Minute))
	tb.Refused(t, err, codes.Unavailable, "REPLICA_OUTDATED")
	if in := r.get(id); in.GetState() != remitv1.State_STATE_APPROVED || in.GetProposer() != "payer" {
		t.Errorf("it is shown as %v", in)
	}
	r.Paid(0, 0)
}

func TestRelease1CannotChangeAnIntentThatALaterReleaseWrote(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{})
	r.payer.Propose(tb.Payment("a", 100))
	_, err := r.admin().Exec(t.Context(), `SET LOCAL application_name = 'remit (writing)'; UPDATE intents SET version = version + 1, progress = progress`)
	if err == nil || !strings.Contains(err.Error(), "written by a newer remit") {
		t.Errorf("a write as release 1 makes it gives %v", err)
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) has(words ...string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for line := range strings.Lines(b.text.String()) {
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) }) {
			return true
		}
	}
	return false
}

func TestAnErrorInAStatementIsNotCalledAnOutage(t *testing.T) {
	t.Parallel()
	var log logBuffer
	r := newRig(t, tb.Options{Configure: func(c *server.Config) { c.Log = slog.New(slog.NewTextHandler(&log, nil)) }})
	r.sql(r.admin(), `ALTER TABLE intents ADD CONSTRAINT someones_rule CHECK (amount < 50)`)
	_, err := r.payer.Intents.Execute(t.Context(), tb.Executing(tb.Payment("a", 100), 0))
	tb.Refused(t, err, codes.Internal, "INTERNAL")
	if !log.has("level=ERROR", "someones_rule") {
		t.Error("the log does not name the cause")
	}
	r.proxy.SetDown(true)
	r.refusesToExecute()
	if !log.has("level=WARN", "found no database") {
		t.Error("the log does not tell of the outage")
	}
	r.Paid(0, 0)
}
