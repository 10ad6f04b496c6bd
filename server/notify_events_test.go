package server_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// hookEar is a webhook's receiver, which keeps the events that it accepts.
type hookEar struct {
	t    *testing.T
	url  string
	down atomic.Bool

	mu     sync.Mutex
	events []action.Event
}

func newHookEar(t *testing.T) *hookEar {
	ear := &hookEar{t: t}
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event action.Event
		if ear.down.Load() || json.NewDecoder(r.Body).Decode(&event) != nil {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		ear.mu.Lock()
		defer ear.mu.Unlock()
		ear.events = append(ear.events, event)
	}))
	t.Cleanup(s.Close)
	ear.url = s.URL
	return ear
}

// hook declares a webhook to the ear, with more keys.
func (e *hookEar) hook(keys string) tb.Edit {
	return tb.File("notify.yaml", "targets:\n  chat: {http: {url: '"+e.url+"'}}\nnotify:\n  people: {target: chat, "+keys+"}")
}

// heard waits for at least so many events, and gives all so far.
func (e *hookEar) heard(count int) (events []action.Event) {
	e.t.Helper()
	tb.Eventually(e.t, "more events", func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		events = slices.Clone(e.events)
		return len(events) >= count
	})
	return events
}

// awaitNotifying waits until a condition in SQL holds.
func awaitNotifying(t *testing.T, bed *tb.Bed, condition string) {
	t.Helper()
	conn := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	defer conn.Close(t.Context())
	tb.Eventually(t, condition, func() (holds bool) {
		if err := conn.QueryRow(t.Context(), "SELECT "+condition).Scan(&holds); err != nil {
			t.Fatal(err)
		}
		return holds
	})
}

const nothingToDeliver = "NOT EXISTS (SELECT FROM notifications)"

// awaitNotifyBreak waits for a break that has these words.
func awaitNotifyBreak(t *testing.T, bed *tb.Bed, words string) {
	t.Helper()
	awaitNotifying(t, bed, "EXISTS (SELECT FROM breaks WHERE kind = 'notify_failed' AND strpos(message, '"+words+"') > 0)")
}

var payeeField = tb.Replace("    once_per:", "    fields: {payee: params.to}\n    once_per:")

func financeTerms(terms string) tb.Edit { return tb.Replace(`"count": 2}`, `"count": 2, `+terms+`}`) }

func remindEvery(d string) tb.Edit { return tb.Replace("execute: 1h}", "execute: 1h, remind: "+d+"}") }

func TestAnEventSaysWhoIsAskedForWhatAndWhy(t *testing.T) {
	t.Parallel()
	ear := newHookEar(t)
	bed := tb.New(t, public, ear.hook(""), payeeField, financeTerms(`"reason": "over EUR 500"`))
	in := bed.As("payer").Execute(tb.Payment("a", 60000))
	got := ear.heard(1)[0].Data
	want := action.EventData{
		IntentID: in.GetId(), Action: "payment.send", State: "awaiting_approval", Proposer: "payer",
		Summary: "Pay 60000 cents to acme", Fields: map[string]string{"payee": "acme"},
		Amount: 60000, Unit: "EUR", FormattedAmount: "EUR 600.00",
		Groups: []string{"finance"}, StandIns: []string{}, Reason: "over EUR 500",
		Approvals: []action.Seats{{Group: "finance", Count: 2, Open: 2, Reason: "over EUR 500"}},
		Deadline:  in.GetDeadline().AsTime().Format(time.RFC3339), Cause: "first",
		Message: in.GetReasons()[0].GetMessage(), URL: in.GetUrl(),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestALateEventTellsThePresentStateAndNothingErased(t *testing.T) {
	t.Parallel()
	ear := newHookEar(t)
	ear.down.Store(true)
	bed := tb.New(t, public, ear.hook(""), payeeField, remindEvery("200ms"), financeTerms(`"reason": $"{input.params.to} is new"`))
	in := bed.As("payer").Execute(tb.Payment("a", 60000))
	awaitNotifying(t, bed, "EXISTS (SELECT FROM notifications WHERE reminder > 0)")
	must(bed.As("approver-a").Intents.Reject(t.Context(), &remitv1.RejectRequest{IntentId: in.GetId(), Note: "no"}))
	must(bed.As("operator").Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: in.GetId()}))
	awaitNotifying(t, bed, "NOT EXISTS (SELECT FROM waits) AND NOT EXISTS (SELECT FROM notifications WHERE reminder > 0)")
	ear.down.Store(false)
	awaitNotifying(t, bed, nothingToDeliver)
	events := ear.heard(1)
	data := events[0].Data
	_, hasPayee := data.Fields["payee"]
	if text := string(must(json.Marshal(events))); len(events) != 1 || data.State != "rejected" || data.Deadline != "" || !hasPayee || strings.Contains(text, "acme") {
		t.Errorf("got %s", text)
	}
}

func TestEachReminderIsSentOnceByAnyReplicaUntilTheDecision(t *testing.T) {
	t.Parallel()
	ear := newHookEar(t)
	bed := tb.New(t, public, ear.hook(""), remindEvery("300ms"))
	other := bed.Start()
	in := bed.As("payer").Execute(tb.Payment("a", 60000))
	bed.As("approver-a").Approve(in)
	second := other.As("approver-b")
	ear.heard(3)
	bed.Stop(tb.Patience)
	ear.heard(len(ear.heard(0)) + 2)
	second.Approve(in)
	awaitNotifying(t, bed, "NOT EXISTS (SELECT FROM waits) AND "+nothingToDeliver)
	made := map[int]time.Time{}
	for _, event := range ear.heard(0) {
		number := event.Data.Reminder
		// A delivery that the stop cut short comes again, with its own time.
		if at, seen := made[number]; seen && !at.Equal(event.Timestamp) || (number > 0) != (event.Data.Cause == "reminder") {
			t.Errorf("got %+v after %v", event, made)
		}
		made[number] = event.Timestamp
	}
	for number, at := range made {
		if at.Sub(made[0]) < time.Duration(number)*300*time.Millisecond {
			t.Errorf("reminder %d is early among %v", number, made)
		}
	}
}

func TestRemindersDoNotPileUpForAReceiverThatIsAway(t *testing.T) {
	t.Parallel()
	ear := newHookEar(t)
	ear.down.Store(true)
	bed := tb.New(t, public, ear.hook(""), remindEvery("100ms"))
	bed.As("payer").Execute(tb.Payment("a", 60000))
	awaitNotifying(t, bed, "coalesce(max(reminder), 0) >= 4 AND count(*) = 2 FROM notifications")
}

func TestAFallbackIsAnnouncedWithoutRemind(t *testing.T) {
	t.Parallel()
	for name, hookComesLate := range map[string]bool{"from the log": false, "to a hook that came later": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ear := newHookEar(t)
			fallback := financeTerms(`"fallback": {"group": "cfo", "after": "1s"}`)
			hook := ear.hook(`when: 'event.data.cause != "first"'`)
			first := hook
			if hookComesLate {
				first = ear.hook("states: [succeeded]")
			}
			bed := tb.New(t, public, first, fallback)
			in := bed.As("payer").Execute(tb.Payment("a", 60000))
			if hookComesLate {
				bed.As("payer").Execute(tb.Payment("marker", 1))
				ear.heard(1)
				bed.Install(tb.Bundle(t, hook, fallback))
			}
			awaitNotifying(t, bed, "EXISTS (SELECT FROM waits WHERE due > now() + interval '1 hour') AND "+nothingToDeliver)
			events := slices.DeleteFunc(ear.heard(1), func(e action.Event) bool { return e.Data.IntentID != in.GetId() })
			if len(events) != 1 {
				t.Fatalf("got %+v", events)
			}
			data := events[0].Data
			if data.Cause != "fallback" || !slices.Equal(data.Groups, []string{"cfo", "finance"}) || !slices.Equal(data.StandIns, []string{"cfo"}) {
				t.Errorf("got %+v", data)
			}
		})
	}
}

func TestAGroupThatALaterDecisionAsksIsTold(t *testing.T) {
	t.Parallel()
	ear := newHookEar(t)
	bed := tb.New(t, public, ear.hook(""))
	in := bed.As("payer").Execute(tb.Payment("a", 60000))
	ear.heard(1)
	bed.Install(tb.Bundle(t, ear.hook(""), tb.File("more.rego", "package payments\n\n"+`approvals contains {"group": "legal", "count": 1}`)))
	bed.As("approver-a").Approve(in)
	if data := ear.heard(2)[1].Data; data.Cause != "seat_opened" || !slices.Equal(data.Groups, []string{"finance", "legal"}) {
		t.Errorf("got %+v", data)
	}
}

func TestAnIntentThatWaitsAgainBeginsAnew(t *testing.T) {
	t.Parallel()
	ear := newHookEar(t)
	edits := []tb.Edit{ear.hook(""), remindEvery("500ms")}
	bed := tb.New(t, public, edits...)
	in := bed.As("payer").Propose(tb.Payment("a", 60000))
	ear.heard(3)
	bed.As("approver-a").Approve(in)
	bed.As("approver-b").Approve(in)
	bed.Install(tb.Bundle(t, append(edits, tb.Replace(`"count": 2`, `"count": 3`))...))
	tb.Is(t, bed.As("payer").ExecuteID(in.GetId(), tb.Patience), remitv1.State_STATE_AWAITING_APPROVAL)
	var began time.Time
	var reminder action.Event
	tb.Eventually(t, "a reminder of the second wait", func() bool {
		events := ear.heard(0)
		slices.SortFunc(events, func(a, b action.Event) int { return a.Timestamp.Compare(b.Timestamp) })
		for _, event := range events[1:] {
			if event.Data.Cause == "first" {
				began = event.Timestamp
			} else if !began.IsZero() && event.Timestamp.Sub(began) >= 500*time.Millisecond {
				reminder = event
				return true
			}
		}
		return false
	})
	if most := int(reminder.Timestamp.Sub(began) / (500 * time.Millisecond)); reminder.Data.Reminder > most {
		t.Errorf("the wait began at %s, and got %+v", began, reminder)
	}
}

func TestAConditionChoosesEventsAndLosesNoneByFailing(t *testing.T) {
	t.Parallel()
	ear := newHookEar(t)
	// An escalated payment that needed no approval has no first requirement.
	hook := ear.hook(`states: [awaiting_approval, escalated], when: 'event.data.approvals[0].count > 0 and event.data.amount >= 70000'`)
	bed := tb.New(t, public, hook, tb.Recovery("give_up: 1s"))
	payer := bed.As("payer")
	payer.Execute(tb.Payment("small", 60000))
	large := payer.Execute(tb.Payment("large", 70000))
	ear.heard(1)
	bed.Bank.Fail(bank.LoseRequest)
	lost := payer.Execute(tb.Payment("lost", 1))
	ear.heard(2)
	awaitNotifying(t, bed, nothingToDeliver)
	if events := ear.heard(2); len(events) != 2 || events[0].Data.IntentID != large.GetId() || events[1].Data.IntentID != lost.GetId() {
		t.Errorf("got %+v", events)
	}
	awaitNotifyBreak(t, bed, "notify.people: events are sent although its condition fails; when: ")
}
