// Package sequences_test plays whole lives of one sequence: the real cores of batches and intents, inside a
// model of the replicas, the ledger and the target, on a clock and dice that a seed decides.
//
// Each piece of a replica's work is a process. It gives way at every read, commit and call, and may crash
// or be paused there.
package sequences_test

import (
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/remit/remit/internal/intent"
)

const (
	ms = time.Millisecond
	// horizon is long after the last fault and the last deadline.
	horizon   = 3 * time.Hour
	maxEvents = 200_000
)

var origin = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world is one history.
type world struct {
	dice  *rand.Rand
	now   time.Duration
	queue []event // latest first
	// Until calm, things go wrong at the rate of trouble.
	calm    time.Duration
	trouble float64
	rules   intent.Rules
	// stops ends the processes that are left when the history does.
	stops []func()

	ledger
	target
	// seen is what this history has reached, and verdict the first thing that went wrong.
	seen    map[string]bool
	verdict string
	story   io.Writer
}

type event struct {
	at time.Duration
	do func()
}

func play(seed uint64, story io.Writer) *world {
	w := &world{dice: rand.New(rand.NewPCG(seed, 0)), story: story, seen: map[string]bool{}, ledger: newLedger(), target: newTarget()}
	w.calm, w.trouble = w.upTo(30*time.Second), pick(w, 0.02, 0.1, 0.3)
	w.rules = intent.Rules{
		ApproveWithin: time.Minute, ExecuteWithin: pick(w, 5*time.Second, time.Minute), Timeout: time.Second, Attempts: pick(w, 1, 3),
		Readback: true, Fence: w.chance(0.7), GiveUp: 10 * time.Second, GiveUpProcessing: time.Minute,
	}
	w.propose()
	w.schedulePeople()
	for n := 0; len(w.queue) > 0 && w.verdict == "" && w.now < horizon; n++ {
		next := w.queue[len(w.queue)-1]
		w.queue, w.now = w.queue[:len(w.queue)-1], next.at
		next.do()
		if n == maxEvents {
			w.fail("liveness: something spins")
		}
	}
	w.judgeEnd()
	for _, stop := range w.stops {
		stop()
	}
	return w
}

func (w *world) after(d time.Duration, do func()) {
	when := w.now + max(d, 0)
	i := len(w.queue)
	for i > 0 && w.queue[i-1].at <= when {
		i--
	}
	w.queue = slices.Insert(w.queue, i, event{when, do})
}

// process is one goroutine of a replica.
type process struct {
	*world
	yield func(time.Duration) bool
}

// crash unwinds a process.
type crash struct{}

func (w *world) spawn(do func(*process)) {
	next, stop := iter.Pull(func(yield func(time.Duration) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (crash{}) {
				w.fail("panic: %v", cause)
			}
		}()
		do(&process{w, yield})
	})
	w.stops = append(w.stops, stop)
	var resume func()
	resume = func() {
		if wait, alive := next(); alive {
			w.after(wait, resume)
		}
	}
	w.after(0, resume)
}

// hop is one message to or from the database.
func (p *process) hop() {
	if p.fault(0.05) {
		p.reach("a crash")
		panic(crash{})
	}
	p.sleep(p.delay())
}

func (p *process) sleep(d time.Duration) {
	if !p.yield(d) {
		panic(crash{})
	}
}

// delay is how long a message takes. A long one stands for a paused replica too.
func (w *world) delay() time.Duration {
	if w.fault(0.2) {
		return w.upTo(6 * time.Second)
	}
	return w.upTo(5 * ms)
}

func (w *world) clock() time.Time { return origin.Add(w.now) }

func (w *world) chance(p float64) bool { return w.dice.Float64() < p }

// fault is true at weight times the history's rate of trouble, and never once it is calm.
func (w *world) fault(weight float64) bool { return w.now < w.calm && w.chance(weight*w.trouble) }

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.dice.Int64N(int64(d) + 1))
}

func pick[T any](w *world, options ...T) T { return options[w.dice.IntN(len(options))] }

func (w *world) note(format string, args ...any) {
	if w.story != nil {
		fmt.Fprintf(w.story, "%9.3fs %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) reach(what string) {
	w.seen[what] = true
	w.note("%s", what)
}

func (w *world) fail(format string, args ...any) {
	if w.verdict == "" {
		w.verdict = fmt.Sprintf(format, args...)
		w.note("%s", w.verdict)
	}
}
