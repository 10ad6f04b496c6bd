package lasting_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/remit/remit/internal/connector/lasting"
	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/tests/conntest"
	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/ledger"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// world is a real ledger with a clock that the test moves.
type world struct {
	*ledger.Ledger
	t   *testing.T
	now time.Time
	// unheard says that the agent does not read its refusals.
	unheard bool
}

func (w *world) Now() time.Time       { return w.now }
func (w *world) pass(d time.Duration) { w.now = w.now.Add(d) }

func newWorld(t *testing.T) *world {
	t.Parallel()
	url := pgtest.URL(t)
	conntest.Must(t, ledger.Migrate(t.Context(), url))
	secret, _, err := keyring.Generate()
	conntest.Must(t, err)
	keys, err := keyring.Parse(secret)
	conntest.Must(t, err)
	store, err := ledger.Open(t.Context(), url, keys)
	conntest.Must(t, err)
	t.Cleanup(store.Close)
	return &world{Ledger: store, t: t, now: store.Now()}
}

type session struct{ ended, stateless bool }

func (*session) Ready(context.Context) error { return nil }
func (s *session) Stateful() bool            { return !s.stateless }
func (s *session) Ended() bool               { return s.ended }
func (s *session) End()                      { s.ended = true }

// call is a first attempt that is proposed now.
func (w *world) call(principal string) lasting.Call {
	w.pass(time.Millisecond)
	return lasting.Call{
		Key: lasting.Key{Target: "browser", Principal: principal}, Attempt: 1, ProposedAt: w.now,
		Limits: lasting.Limits{Target: 2, Replica: 3},
		Open:   func(context.Context) (lasting.Session, error) { return &session{}, nil },
	}
}

func attempt(n int, call lasting.Call) lasting.Call {
	call.Attempt = n
	return call
}

func (w *world) enter(table *lasting.Table, call lasting.Call, want error) *session {
	w.t.Helper()
	w.pass(time.Millisecond)
	got, leave, err := table.Enter(w.t.Context(), call)
	if !errors.Is(err, want) {
		w.t.Fatalf("got %v, want %v", err, want)
	}
	if lost, ok := errors.AsType[*lasting.LostError](err); ok && !w.unheard {
		conntest.Must(w.t, lasting.Said(w.t.Context(), w, lost.Session))
		w.pass(300 * time.Millisecond)
	}
	if err != nil {
		return nil
	}
	leave()
	return got.(*session)
}

func TestEveryKindOfLossIsSaidOnce(t *testing.T) {
	w := newWorld(t)
	table := lasting.NewTable(w)
	for name, lose := range map[string]func(*session){
		"death":   func(s *session) { s.End() },
		"crash":   func(*session) { table = lasting.NewTable(w) },
		"removal": func(*session) { table.EndThoseOf("") },
		"idleness": func(*session) {
			w.pass(30 * time.Minute)
			conntest.Must(t, table.Sweep(t.Context()))
		},
	} {
		table = lasting.NewTable(w)
		first := w.enter(table, w.call(name), nil)
		if w.enter(table, w.call(name), nil) != first {
			t.Errorf("%s: the session did not last", name)
		}
		lose(first)
		w.enter(table, w.call(name), lasting.ErrLost)
		if w.enter(table, w.call(name), nil) == first {
			t.Errorf("%s: the lost session was used", name)
		}
	}
}

func TestOtherSettingsNeedAnotherSession(t *testing.T) {
	w := newWorld(t)
	table := lasting.NewTable(w)
	first := w.enter(table, w.call("ann"), nil)
	rotated := w.call("ann")
	rotated.Settings = "a new token"
	w.enter(table, rotated, lasting.ErrLost)
	if !first.ended {
		t.Error("the old one goes on")
	}
}

func TestNoUnheardRefusalOrReadTakesTheNoticeAndNoEarlierCallGetsTheNewSession(t *testing.T) {
	w := newWorld(t)
	table := lasting.NewTable(w)
	retried := w.call("ann")
	w.enter(table, retried, nil).End()
	parallel := w.call("ann")
	w.unheard = true
	w.enter(table, attempt(2, retried), lasting.ErrLost)
	w.enter(table, w.call("ann"), lasting.ErrLost)
	w.enter(table, attempt(0, retried), nil)
	w.unheard = false
	w.enter(table, w.call("ann"), lasting.ErrLost)
	w.enter(table, parallel, lasting.ErrLost)
	second := w.enter(table, w.call("ann"), nil)
	w.enter(table, attempt(3, retried), lasting.ErrLost)
	if w.enter(table, w.call("ann"), nil) != second {
		t.Error("an old call's refusal cost the new session")
	}
}

func TestALossIsNotSaidToANewTaskButToACallThatWaited(t *testing.T) {
	w := newWorld(t)
	table := lasting.NewTable(w)
	w.enter(table, w.call("ann"), nil)
	waiting := w.call("ann")
	w.pass(5 * time.Hour)
	conntest.Must(t, table.Sweep(t.Context()))
	w.enter(table, w.call("ann"), nil)
	w.enter(table, waiting, lasting.ErrLost)
}

func TestALongTaskIsStillInProgress(t *testing.T) {
	w := newWorld(t)
	table := lasting.NewTable(w)
	for range 15 {
		w.pass(20 * time.Minute)
		w.enter(table, w.call("ann"), nil)
		conntest.Must(t, table.Sweep(t.Context()))
	}
	w.enter(lasting.NewTable(w), w.call("ann"), lasting.ErrLost)
}

func TestTwoReplicasNeverBothServeAPrincipal(t *testing.T) {
	w := newWorld(t)
	a := lasting.NewTable(w)
	b := lasting.NewTable(w)
	onA := w.enter(a, w.call("ann"), nil)
	w.pass(time.Minute)
	conntest.Must(t, a.Sweep(t.Context()))
	w.enter(b, attempt(0, w.call("ann")), lasting.ErrElsewhere)
	w.enter(b, w.call("ann"), lasting.ErrLost)
	w.enter(b, w.call("ann"), nil)
	w.enter(a, attempt(0, w.call("ann")), lasting.ErrElsewhere)
	if !onA.ended {
		t.Error("the session that was given up goes on")
	}
	b.Close(t.Context())
	w.enter(a, attempt(0, w.call("ann")), nil)
	w.enter(a, w.call("ann"), lasting.ErrLost)
}

func TestAFullTableDelaysANewcomerUntilASessionHasRested(t *testing.T) {
	w := newWorld(t)
	table := lasting.NewTable(w)
	at := func(target, principal string) lasting.Call {
		call := w.call(principal)
		call.Target = target
		return call
	}
	_, leave, err := table.Enter(t.Context(), w.call("working"))
	conntest.Must(t, err)
	defer leave()
	ann := w.enter(table, w.call("ann"), nil)
	w.enter(table, w.call("bob"), lasting.ErrBusy)
	desk := w.enter(table, at("desk", "ann"), nil)
	w.enter(table, at("desk", "bob"), lasting.ErrBusy)
	w.pass(time.Minute)
	w.enter(table, w.call("bob"), nil)
	if !ann.ended || desk.ended {
		t.Errorf("ended at the full target: %t; at the other: %t", ann.ended, desk.ended)
	}
	w.enter(table, w.call("ann"), lasting.ErrLost)
	w.enter(table, at("mail", "bob"), nil)
	if !desk.ended {
		t.Error("the replica has more than its limit")
	}
}

func TestAServerWithoutSessionsLosesNothing(t *testing.T) {
	w := newWorld(t)
	table := lasting.NewTable(w)
	for _, principal := range []string{"ann", "bob", "cat", "ann"} {
		call := w.call(principal)
		call.Open = func(context.Context) (lasting.Session, error) { return &session{stateless: true}, nil }
		w.enter(table, call, nil)
	}
}

func TestOldRecordsAreForgotten(t *testing.T) {
	w := newWorld(t)
	table := lasting.NewTable(w)
	old := w.call("ann")
	w.enter(table, old, nil)
	w.pass(time.Hour)
	recent := w.call("bob")
	w.enter(table, recent, nil)
	conntest.Must(t, w.ForgetSessions(t.Context(), recent.ProposedAt))
	for key, want := range map[lasting.Key]bool{old.Key: false, recent.Key: true} {
		record, err := w.Session(t.Context(), key)
		if err != nil || (record.Session != "") != want {
			t.Errorf("%v: %+v, %v", key, record, err)
		}
	}
}

func (w *world) callOf(team, principal string) lasting.Call {
	call := w.call(principal)
	call.Team = team
	call.Target = team + ".browser"
	call.Limits = lasting.Limits{Target: 9, Replica: 3}
	return call
}

func TestTeamsShareAFullTable(t *testing.T) {
	w := newWorld(t)
	table := lasting.NewTable(w)
	first := w.enter(table, w.callOf("billing", "ann"), nil)
	second := w.enter(table, w.callOf("billing", "bob"), nil)
	w.enter(table, w.callOf("billing", "cy"), nil)
	other := w.enter(table, w.callOf("hr", "ann"), nil)
	if other == first || !first.ended || second.ended {
		t.Errorf("the oldest session ended: %t; the next: %t", first.ended, second.ended)
	}
	w.enter(table, w.callOf("hr", "bob"), lasting.ErrBusy)
	w.pass(time.Hour)
	w.enter(table, w.callOf("billing", "bob"), nil)
	w.enter(table, w.callOf("billing", "cy"), nil)
	w.enter(table, w.callOf("billing", "dee"), lasting.ErrBusy)
	if other.ended {
		t.Error("the team with most took another's only session")
	}
}

func TestSessionsThatAreSlowToOpenKeepNoTeamOut(t *testing.T) {
	w := newWorld(t)
	table := lasting.NewTable(nil)
	opening := make(chan struct{})
	answer := make(chan struct{})
	results := make(chan error)
	for _, principal := range []string{"ann", "bob", "cy"} {
		call := w.callOf("billing", principal)
		call.Open = func(context.Context) (lasting.Session, error) {
			opening <- struct{}{}
			<-answer
			return &session{}, nil
		}
		go func() {
			_, _, err := table.Enter(t.Context(), call)
			results <- err
		}()
		<-opening
	}
	w.enter(table, w.callOf("hr", "ann"), nil)
	close(answer)
	busy := 0
	for range 3 {
		if errors.Is(<-results, lasting.ErrBusy) {
			busy++
		}
	}
	if busy != 1 {
		t.Errorf("%d lost their places; want 1", busy)
	}
}
