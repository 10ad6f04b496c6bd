// Package faultrun_test runs the real binary under load while replicas, Postgres, the network and
// the bank fail, and then holds the promises against the bank's own books.
package faultrun_test

import (
	"flag"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/internal/bank"
	tb "github.com/remit/remit/internal/testbed"
)

var (
	wantIntents = flag.Int("intents", 1500, "how many intents to propose")
	wantKills   = flag.Int("kills", 12, "how many replicas to kill with SIGKILL")
	clients     = flag.Int("clients", 32, "how many calls are under way at once")
	seed        = flag.Uint64("seed", 0, "the seed of the orders and the faults; 0 takes one from the clock. Timing still varies")
)

// level is one action of the bundle. A person may have to end an intent unless it is SelfResolving.
type level struct {
	Name, Target, Recovery string
	SelfResolving          bool
}

// Settle leaves room for the longest pause and the longest delay, one after the other, and as much
// again for a loaded machine.
var levels = []level{
	{"fence", "bank", tb.Fence, true},
	{"settle", "bank", "settle: 10s, settle_server_errors: true", true},
	{"dedupe", "keyed", "dedupe: 24h, give_up: 10s", false},
	{"none", "bank", "give_up: 10s", false},
}

// run is one fault run.
type run struct {
	t    *testing.T
	dice *rand.Rand
	*site
	bank   *bank.Bank
	budget int64
	orders []*order
	authority
	// figures count what happened.
	figures tally
}

func TestFaultRun(t *testing.T) {
	if testing.Short() {
		t.Skip("the replicas are processes of their own, which the race detector does not see")
	}
	if *seed == 0 {
		*seed = uint64(time.Now().UnixNano())
	}
	t.Logf("seed %d", *seed)
	r := &run{t: t, dice: rand.New(rand.NewPCG(*seed, 0)), bank: bank.New(bank.Options{Dedupe: true})}
	r.plan(*wantIntents)
	r.site = newSite(t, r.bank, r.budget)
	r.lend()

	began := time.Now()
	stopBank := r.troubleTheBank()
	var work sync.WaitGroup
	pace := newPace(len(r.orders))
	work.Go(func() { r.load(pace) })
	r.inflict(pace)
	stopBank()
	stopped := time.Now()
	work.Wait()
	r.settleUp()
	t.Logf("faults for %v, and everything final %v after the last", stopped.Sub(began).Round(time.Second), time.Since(stopped).Round(time.Second))

	r.judge()
	t.Log("\n" + r.figures.String())
	r.verify()
}
