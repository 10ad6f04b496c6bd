//go:build integration || slow

// Package faultrun_test runs the real binary under load while replicas, Postgres, the network and
// the bank fail, and then holds the promises against the bank's own books.
//
// There is one run, and a scenario gives it a size and a database: a primary with a standby, or three
// Patroni nodes. The run plans orders, places them while faults strike, and notes every answer. Once
// all is final, the judges compare those answers with the bank's books, the ledger and the log.
package faultrun_test

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
)

var (
	wantIntents = flag.Int("intents", 0, "how many intents to propose; 0 leaves it to the test")
	wantKills   = flag.Int("kills", 0, "how many replicas to kill with SIGKILL; 0 leaves it to the test")
	binary      = flag.String("binary", "", "the absolute path of a remit to run, in place of one built from this tree")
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

// scenario is a kind of fault run.
type scenario struct {
	database       database
	intents, kills int
	// bankRate is how many requests the bank allows each second. Zero is no limit.
	bankRate int
	// bulky gives one order in twenty 50 kB of params.
	bulky bool
}

// run is one fault run.
type run struct {
	t    *testing.T
	dice *rand.Rand
	scenario
	*site
	bank   *bank.Bank
	budget int64
	orders []*order
	// jobs holds the batches, each under the index of the order after which it is placed.
	jobs map[int]*job
	authority
	// figures count what happened.
	figures tally
	// throttled counts the 429s of each intent.
	throttled tally
	// outages are the times in which the database may have committed nothing.
	outages []span
}

func faultRun(t *testing.T, s scenario) {
	if *seed == 0 {
		*seed = uint64(time.Now().UnixNano())
	}
	t.Logf("seed %d", *seed)
	s.intents = cmp.Or(*wantIntents, s.intents)
	s.kills = cmp.Or(*wantKills, s.kills)
	r := &run{t: t, scenario: s, dice: rand.New(rand.NewPCG(*seed, 0)), bank: bank.New(bank.Options{Dedupe: true})}
	r.bank.Limit(s.bankRate, time.Second)
	r.plan(s.intents)
	r.planJobs()
	r.site = newSite(t, s.database, http.HandlerFunc(r.countThrottled), r.budget)
	r.current.Store(r.lend())

	began := time.Now()
	stopAuditor := r.keepCheckpoints()
	stopBank := r.troubleTheBank()
	var work sync.WaitGroup
	pace := newPace(len(r.orders))
	work.Go(func() { r.load(pace) })
	r.inflict(pace)
	stopBank()
	stopped := time.Now()
	work.Wait()
	r.judgeWithdrawals()
	r.settleUp()
	r.settleJobs()
	t.Logf("faults for %v, and everything final %v after the last", stopped.Sub(began).Round(time.Second), time.Since(stopped).Round(time.Second))

	r.database.awaitRecovery()
	defer func() { t.Log("\n" + r.figures.String()) }()
	checkpoints := stopAuditor()
	r.judge()
	r.judgeJobs()
	r.judgeLog(checkpoints)
	r.judgeMemory()
}
