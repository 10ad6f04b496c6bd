//go:build integration || slow

package faultrun_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/tests/patroni"
	tb "github.com/remit/remit/internal/tests/testbed"
)

// A leader that is cut off from its standbys makes each commit wait. Whatever ends that wait, the commit
// is then visible on the leader, and a failover loses it. These faults do all that while callers repeat
// and read, so that any answer which rests on such a commit is found out.
var (
	cutUntilTimeout = cutOff("a timeout", func(*patroni.Node, []string) {})
	cutAndCancel    = cutOff("pg_cancel_backend", administer("pg_cancel_backend"))
	cutAndTerminate = cutOff("pg_terminate_backend", administer("pg_terminate_backend"))
	cutAndRestart   = cutOff("a restart", restartPostgres)
)

// longestCut ends before wal_sender_timeout. After that Patroni would promote nobody, and nothing be lost.
const longestCut = 45 * time.Second

// waitingCommits selects the processes whose commits wait for a standby.
const waitingCommits = `FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND datname = 'remit'`

// interruption ends the waits of the commits with these process ids.
type interruption func(leader *patroni.Node, waiting []string)

func administer(function string) interruption {
	return func(leader *patroni.Node, _ []string) {
		_, _ = leader.Query(fmt.Sprintf(`SELECT %s(pid) %s`, function, waitingCommits)) // the caller looks again
	}
}

// restartPostgres kills one process, so that Postgres ends all others and recovers from its log. Patroni
// hangs meanwhile: it would see that the standbys have gone, and then promote neither.
func restartPostgres(leader *patroni.Node, waiting []string) {
	leader.Hang()
	if pid, err := strconv.Atoi(waiting[0]); err == nil {
		leader.KillBackend(pid)
	}
	// Callers need a leader that is up, to repeat their requests to.
	time.Sleep(2 * callersPatience)
}

func cutOff(cause string, interrupt interruption) nodeFault {
	return nodeFault{"standbys cut off, waits ended by " + cause, func(r *run, c *patroni.Cluster) {
		var withdrawals []*withdrawal
		for _, m := range methods {
			for _, looksFirst := range []bool{false, true} {
				w := r.newWithdrawal(m, r.lend())
				w.looksFirst = looksFirst
				withdrawals = append(withdrawals, w)
			}
		}
		leader, _ := c.AwaitWhole()
		leader.CutOff()
		marker := leaveMarker(r, leader)
		for _, w := range withdrawals {
			go r.insist(w)
		}
		interruptCommits(r, leader, interrupt, withdrawals)
		leader.Kill()
		awaitSuccessor(r, c, leader, marker)
		for _, w := range withdrawals {
			r.defy(w)
		}
	}}
}

// leaveMarker makes a table that no standby receives, to show afterwards that the leader's tail was lost.
// It takes several megabytes, which is more lag than Patroni allows a successor by default.
func leaveMarker(r *run, leader *patroni.Node) (table string) {
	table = "marker_" + strings.ToLower(rand.Text())
	_, err := leader.Query(`SET synchronous_commit = local; CREATE TABLE ` + table + ` AS SELECT generate_series(1, 100000)`)
	must(r.t, err)
	return table
}

// interruptCommits returns once a waiting commit has been interrupted, and every caller has since had an
// answer or tried several times more.
func interruptCommits(r *run, leader *patroni.Node, interrupt interruption, withdrawals []*withdrawal) {
	const furtherTries = 3
	end := time.Now().Add(longestCut)
	var first []string
	tb.Eventually(r.t, "a commit that waits for a standby", func() bool {
		first, _ = leader.Query(`SELECT pid ` + waitingCommits) // Eventually tries again
		return len(first) > 0
	})
	// round reports whether one of the first commits has stopped waiting.
	round := func() bool {
		waiting, err := leader.Query(`SELECT pid ` + waitingCommits)
		if len(waiting) > 0 {
			interrupt(leader, waiting)
		}
		time.Sleep(100 * time.Millisecond)
		return err == nil && slices.ContainsFunc(first, func(pid string) bool { return !slices.Contains(waiting, pid) })
	}
	interrupt(leader, first)
	for interrupted := false; !interrupted && time.Now().Before(end); {
		interrupted = round()
	}
	enough := map[*withdrawal]int64{}
	for _, w := range withdrawals {
		enough[w] = w.tries.Load() + furtherTries
	}
	trying := func(w *withdrawal) bool { return !w.ended() && w.tries.Load() < enough[w] }
	for slices.ContainsFunc(withdrawals, trying) && time.Now().Before(end) {
		round()
	}
}

// awaitSuccessor waits for the failover, and starts the old leader, which must rewind to rejoin.
func awaitSuccessor(r *run, c *patroni.Cluster, old *patroni.Node, marker string) {
	found, err := c.AwaitLeader().Query(`SELECT relname FROM pg_class WHERE relname = '` + marker + `'`)
	must(r.t, err)
	if len(found) > 0 {
		r.t.Error("the new leader has what the old one wrote while cut off, so the run proves too little")
	}
	r.figures.add("automatic failovers", 1)
	r.figures.add("automatic failovers that lost commits", 1)
	old.Start()
}
