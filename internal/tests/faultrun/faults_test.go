//go:build integration || slow

package faultrun_test

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/pgproxy"
)

const (
	longestPause = 3 * time.Second
	longestDelay = 2500 * time.Millisecond
	// longestGap is how long a fault waits for the load to reach its place.
	longestGap = 10 * time.Second
	// afterOutage is how long replicas get to find the database again.
	afterOutage = 5 * time.Second
)

// pace keeps load and faults in step on a machine of any speed: each fault releases its share of the
// orders, and strikes when half of them have been taken up.
type pace struct {
	orders   chan int
	released int
	taken    atomic.Int64
}

func newPace(orders int) *pace { return &pace{orders: make(chan int, orders)} }

func (p *pace) advance(fault, faults int) {
	from, to := p.released, cap(p.orders)*(fault+1)/(faults+1)
	p.release(to)
	for end := time.Now().Add(longestGap); int(p.taken.Load()) < (from+to)/2 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
}

func (p *pace) release(upTo int) {
	for ; p.released < upTo; p.released++ {
		p.orders <- p.released
	}
}

type fault struct {
	name   string
	strike func()
}

// outage is a fault during which the database may commit nothing.
func (r *run) outage(name string, strike func()) fault {
	return fault{name, func() {
		from := time.Now()
		strike()
		r.outages = append(r.outages, span{from, time.Now().Add(afterOutage)})
	}}
}

func (r *run) faults() (list []fault) {
	add := func(n int, name string, strike func()) {
		for range n {
			list = append(list, fault{name, strike})
		}
	}
	add(r.kills, "SIGKILL", func() { p := r.awake(); p.kill(); p.start() })
	add(2+r.kills/20, "SIGTERM", r.terminate)
	add(3+r.kills/10, "SIGSTOP", r.pause)
	add(2+r.kills/10, "every database connection cut", r.cutConnections)
	add(2+r.kills/10, "freeze and thaw", r.freeze)
	for _, m := range methods {
		add(1+r.kills/10, m.name, func() { r.withdraw(m) })
	}
	return r.database.addFaults(r, list)
}

func (r *run) shuffle(list []fault) {
	r.dice.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}

func (r *run) inflict(p *pace) {
	defer close(p.orders)
	for _, proxy := range r.database.proxies() {
		proxy.OnCommit(r.troubleCommits())
		defer proxy.OnCommit(nil)
	}
	list := r.faults()
	for i, f := range list {
		p.advance(i, len(list))
		began := time.Now()
		f.strike()
		r.figures.add("fault: "+f.name, 1)
		if took := time.Since(began); took > longestGap {
			r.t.Logf("%s took %v", f.name, took.Round(time.Second))
		}
	}
	p.release(cap(p.orders))
	r.lasting.Wait()
}

func (r *run) cutConnections() {
	for _, proxy := range r.database.proxies() {
		proxy.Cut()
	}
}

func (r *run) awake() *replica {
	for {
		if p := r.replicas[r.dice.IntN(len(r.replicas))]; !p.paused.Load() {
			return p
		}
		time.Sleep(time.Millisecond)
	}
}

func (r *run) terminate() {
	p := r.awake()
	p.measure()
	p.signal(syscall.SIGTERM)
	if err := p.wait(); err != nil {
		r.t.Errorf("a replica did not drain: %v", err)
	}
	p.start()
}

// pause mostly outlasts the deadlines of the replica's attempts, so that others take them over.
func (r *run) pause() {
	p := r.awake()
	p.paused.Store(true)
	p.signal(syscall.SIGSTOP)
	d := longestPause - time.Duration(r.dice.Int64N(int64(time.Second)))
	r.lasting.Go(func() {
		time.Sleep(d)
		p.signal(syscall.SIGCONT)
		p.paused.Store(false)
	})
}

func (r *run) troubleCommits() func([]string) pgproxy.Fate {
	dice := rand.New(rand.NewPCG(*seed, 1))
	return func([]string) (fate pgproxy.Fate) {
		switch dice.IntN(400) {
		case 0:
			fate.Lose = true
			r.figures.add("fault: commit lost", 1)
		case 1:
			fate.LoseAck = true
			r.figures.add("fault: commit's acknowledgement lost", 1)
		}
		return fate
	}
}

// troubleTheBank spoils about one payment request in six, and some fences and readbacks.
func (r *run) troubleTheBank() (stop func()) {
	dice := rand.New(rand.NewPCG(*seed, 2))
	faults := []bank.Fault{
		bank.LoseRequest, bank.LoseReply, bank.LoseReply, bank.Status(500), bank.StatusAfter(500), bank.Status(429), bank.Status(401),
		bank.Processing, bank.Decline, bank.CutBody, bank.Delay(longestDelay), bank.Delay(longestDelay),
	}
	r.bank.SetChaos(func(request bank.Request) bank.Fault {
		// Trouble comes in runs, which is where the rules are hardest.
		if n := dice.IntN(6 * len(faults)); n < len(faults) || (request.Attempt > 1 && n%3 == 0) {
			return faults[dice.IntN(len(faults))]
		}
		return bank.None
	})
	done := make(chan struct{})
	var clerk sync.WaitGroup
	clerk.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Second):
				// Faults that piled up in an outage would spoil every fence for minutes after it.
				r.bank.ForgetFaults()
				if rand.IntN(2) == 0 {
					r.bank.FailReadback(bank.Status(500), bank.LoseReply, bank.WrongShape)
					r.bank.FailFence(bank.LoseRequest, bank.LoseReply)
				}
				r.finishPayments()
			}
		}
	})
	stop = sync.OnceFunc(func() {
		r.bank.SetChaos(nil)
		close(done)
		clerk.Wait()
		r.bank.ForgetFaults()
	})
	r.t.Cleanup(stop)
	return stop
}

// finishPayments settles or declines what the bank is working on.
func (r *run) finishPayments() {
	for i, p := range r.bank.Payments() {
		if p.Status == bank.StatusProcessing {
			r.bank.Settle(p.ID, []string{bank.StatusSettled, bank.StatusDeclined}[i%2])
		}
	}
}
