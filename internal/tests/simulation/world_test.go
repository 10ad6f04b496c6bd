package simulation_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/remit/remit/internal/intent"
)

const (
	ms = time.Millisecond
	// horizon is when a history ends at the latest, long after its last fault.
	horizon = 30 * time.Minute
	// maxEvents is far more than a history needs unless something spins.
	maxEvents = 50_000
)

var origin = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world is one history.
type world struct {
	level level
	rules intent.Rules
	dice  *rand.Rand
	now   time.Duration
	queue []event // latest first
	// Until calm, things go wrong at the rate of trouble.
	calm    time.Duration
	trouble float64

	replicas []*replica
	ledger   ledger
	target   target
	judge
	story io.Writer
}

type event struct {
	at time.Duration
	do func()
}

func play(l level, seed uint64, story io.Writer) *world {
	w := newWorld(l, seed, story)
	w.run()
	return w
}

func newWorld(l level, seed uint64, story io.Writer) *world {
	w := &world{level: l, dice: rand.New(rand.NewPCG(seed, 0)), story: story}
	w.seen, w.approvers = map[string]bool{}, map[string]bool{}
	w.calm, w.trouble = w.upTo(40*time.Second), pick(w, 0.02, 0.1, 0.3)
	w.rules = intent.Rules{
		ApproveWithin: 20 * time.Second, ExecuteWithin: pick(w, 5*time.Second, time.Minute, time.Minute),
		Timeout: time.Second, Attempts: pick(w, 1, 2, 3, 3, 6),
		Readback: l.readback, Fence: l.fence, Confirm: l.readback && w.chance(0.15),
		GiveUp: pick(w, 4*time.Second, 30*time.Second), GiveUpProcessing: 40 * time.Second,
	}
	if l.dedupe {
		w.rules.Dedupe = pick(w, 4*time.Second, 8*time.Second, 40*time.Second)
	}
	if l.settle {
		w.rules.Settle, w.rules.SettleServerErrors = pick(w, 200*ms, time.Second, 3*time.Second), w.chance(0.3)
	}
	w.target = target{
		w: w, keeps: w.rules.Dedupe, settles: w.rules.Settle, settlesErrors: w.rules.SettleServerErrors, fences: l.fence,
	}
	for i := range 3 {
		w.replicas = append(w.replicas, &replica{w: w, name: i, lag: w.upTo(20 * ms)})
	}
	return w
}

func (w *world) run() {
	defer func() {
		if cause := recover(); cause != nil {
			w.fail("panic: %v", cause)
		}
	}()
	w.note("%+v; faults stop at %v", w.rules, w.calm)
	w.schedulePeople()
	w.scheduleFaults()
	for n := 0; len(w.queue) > 0 && w.verdict == "" && w.now < horizon; n++ {
		next := w.queue[len(w.queue)-1]
		w.queue, w.now = w.queue[:len(w.queue)-1], next.at
		next.do()
		w.checkBooks()
		if n == maxEvents {
			w.fail("liveness: something spins")
		}
	}
	w.checkEnd()
}

func (w *world) scheduleFaults() {
	for range w.dice.IntN(6) {
		r := pick(w, w.replicas...)
		w.at(w.early(), r.crash)
	}
	for range w.dice.IntN(6) {
		r := pick(w, w.replicas...)
		w.at(w.early(), func() { r.pause(w.upTo(10 * time.Second)) })
	}
	// Being due is only a hint, so looking early must be harmless.
	for range w.dice.IntN(4) {
		w.at(w.early(), w.claim)
	}
}

func (w *world) at(when time.Duration, do func()) {
	when = max(when, w.now)
	i := len(w.queue)
	for i > 0 && w.queue[i-1].at <= when {
		i--
	}
	w.queue = slices.Insert(w.queue, i, event{when, do})
}

func (w *world) after(d time.Duration, do func()) { w.at(w.now+d, do) }

func (w *world) chance(p float64) bool { return w.dice.Float64() < p }

// fault is true at weight times the history's rate of trouble, and never once it is calm.
func (w *world) fault(weight float64) bool { return w.now < w.calm && w.chance(weight*w.trouble) }

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.dice.Int64N(int64(max(d, 0)) + 1))
}

// early is a time before the calm, most often near the start, where most happens.
func (w *world) early() time.Duration { return w.upTo(w.upTo(w.calm)) }

// hop is the time that one message takes.
func (w *world) hop() time.Duration {
	if w.fault(0.5) {
		return w.upTo(3 * time.Second)
	}
	return w.upTo(5 * ms)
}

func pick[T any](w *world, options ...T) T { return options[w.dice.IntN(len(options))] }

func (w *world) note(format string, args ...any) {
	if w.story != nil {
		fmt.Fprintf(w.story, "%9.3fs %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}
