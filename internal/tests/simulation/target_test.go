package simulation_test

import "time"

// target is a payment system with its own books. It knows nothing of the core, and is as unkind as
// its guarantees let it be: it pays as often as it is asked, and takes all the time that it may.
type target struct {
	w *world
	// keeps is how long it remembers the key. settles is how long after its deadline a request may
	// still land and show. Zero promises nothing.
	keeps, settles time.Duration
	settlesErrors  bool
	fences         bool

	books []*payment
	mark  int
	key   *keyUse
	// underWay holds the requests that may yet be booked.
	underWay map[int]*request
}

type payment struct {
	status  answer // paid, working or declined
	showsAt time.Duration
	stuck   bool
}

type keyUse struct {
	until  time.Duration
	answer answer
}

type request struct {
	attempt  int
	deadline time.Duration
	reply    func(answer)
	// errorKnown says that a server error in answer to it is on record at the sender's side.
	errorKnown bool
}

type answer string

const (
	paid        answer = "200 paid"
	working     answer = "202 working"
	declined    answer = "200 declined"
	refused     answer = "4xx refused"
	busy        answer = "429 busy"
	lapsed      answer = "401 lapsed"
	notNow      answer = "423 not now"
	conflict    answer = "409 conflict"
	serverError answer = "500 error"
	silence     answer = "silence"
)

// noPromise stands for "any time".
const noPromise = time.Minute

// latest is the last moment at which the guarantees let a request land.
func (t *target) latest(r *request) time.Duration {
	slack := noPromise
	if t.keeps > 0 {
		slack = max(t.settles, t.keeps/4)
	}
	if t.settles > 0 {
		slack = t.settles
	}
	return r.deadline + slack
}

// between picks a moment from now until end, often the very last.
func (t *target) between(end time.Duration) time.Duration {
	if t.w.chance(0.3) {
		return end
	}
	return t.w.now + t.w.upTo(t.w.upTo(end-t.w.now))
}

// send puts a request on the wire. A sender that stalls just before it writes is a delay here.
func (t *target) send(r *request) {
	w := t.w
	if w.fault(1.5) {
		w.note("attempt %d is lost", r.attempt)
		return
	}
	lands := min(w.now+w.upTo(5*ms), t.latest(r))
	if w.fault(2) {
		lands = t.between(t.latest(r))
	}
	t.expect(r, lands, func() {
		a := t.receive(r)
		w.note("the target answers attempt %d: %s", r.attempt, a)
		r.reply(a)
	})
}

func (t *target) expect(r *request, when time.Duration, do func()) {
	if t.underWay == nil {
		t.underWay = map[int]*request{}
	}
	t.underWay[r.attempt] = r
	t.w.at(when, func() {
		delete(t.underWay, r.attempt)
		do()
	})
}

func (t *target) receive(r *request) answer {
	w := t.w
	switch {
	case r.attempt <= t.mark:
		w.seen["fenced off"] = true
		return conflict
	case w.fault(0.75):
		return busy
	case w.fault(0.75):
		return notNow
	case w.fault(0.5):
		return lapsed
	case w.fault(0.7):
		return refused // before the key is looked at, as a 401 is
	case t.key != nil && w.now < t.key.until:
		w.seen["replayed"] = true
		return t.key.answer
	}
	a := t.act(r)
	if t.keeps > 0 {
		t.key = &keyUse{until: w.now + t.keeps, answer: a}
	}
	return a
}

func (t *target) act(r *request) answer {
	switch w := t.w; {
	case w.fault(1):
		if w.chance(0.7) {
			t.finishLater(r)
		}
		return serverError
	case w.level.style == "deletion":
		// A deletion happens or does not. Only then does absence tell of it.
	case w.chance(0.1):
		t.book(r, declined)
		return pick(w, declined, refused)
	case w.chance(0.15):
		t.book(r, working)
		return working
	}
	t.book(r, paid)
	return paid
}

// finishLater does the work after a server error. Settle does not bound that once the error is known.
func (t *target) finishLater(r *request) {
	finish := func() {
		if r.attempt > t.mark {
			t.book(r, paid)
		}
	}
	t.expect(r, t.between(t.latest(r)), func() {
		if r.errorKnown && !t.settlesErrors {
			t.expect(r, t.between(t.w.now+noPromise), finish)
		} else {
			finish()
		}
	})
}

func (t *target) book(r *request, status answer) {
	w := t.w
	p := &payment{status: status, showsAt: w.now, stuck: status == working && w.chance(0.1)}
	if !t.fences && w.fault(2) {
		p.showsAt = t.between(w.now + noPromise)
		if t.settles > 0 {
			p.showsAt = t.between(t.latest(r))
		}
	}
	t.books = append(t.books, p)
	w.note("the target books attempt %d as %s, to show at %v", r.attempt, status, p.showsAt)
	if status == working && !p.stuck {
		w.after(w.upTo(w.upTo(noPromise)), func() {
			p.status = pick(w, paid, declined)
			w.note("the target finishes: %s", p.status)
		})
	}
}

func (t *target) fence(attempt int) { t.mark = max(t.mark, attempt) }

// list is what a reader of the books sees.
func (t *target) list() (shown []answer) {
	for _, p := range t.books {
		if p.showsAt <= t.w.now {
			shown = append(shown, p.status)
		}
	}
	return shown
}

func (t *target) count(status answer) (n int) {
	for _, p := range t.books {
		if p.status == status {
			n++
		}
	}
	return n
}
