package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/internal/ids"
	tb "github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// pools goes beside the payments bundle, and holds no right in it.
const pools = `
principals:
  boss: {kind: agent}
  ann: {kind: agent, groups: [pool]}
  bob: {kind: agent, groups: [pool]}
artefacts:
  memo: {schema: {required: [text], properties: {text: {type: string}}}}
topologies:
  job:
    opened_by: boss
    output: close
    tasks:
      work: {by: "group:pool", makes: memo}
      close: {by: boss, makes: memo, needs: [work], gather: {partial: {retry: 1}}}
  swarm:
    opened_by: boss
    output: close
    tasks:
      plan: {by: boss, makes: memo}
      work: {by: "group:pool", makes: memo, needs: [{task: plan, kind: allocation, max: 1000}]}
      close: {by: boss, makes: memo, needs: [work], gather: {partial: fail}}
  hurry:
    opened_by: boss
    output: close
    tasks:
      hint: {by: ann, makes: memo, within: 1s}
      close: {by: boss, makes: memo, needs: [{task: hint, optional: true}]}
  brief:
    opened_by: boss
    output: close
    limits: {time: 1s}
    tasks:
      close: {by: boss, makes: memo}
  debate:
    opened_by: boss
    output: close
    tasks:
      pro: {by: ann, makes: memo}
      con: {by: bob, makes: memo}
      close: {by: boss, makes: memo, gather: {partial: fail}, needs: [{task: pro, kind: contest, rounds: 2}, {task: con, kind: contest, rounds: 2}]}
`

const (
	runOpen      = remitv1.RunState_RUN_STATE_OPEN
	runDone      = remitv1.RunState_RUN_STATE_DONE
	runFailed    = remitv1.RunState_RUN_STATE_FAILED
	runHalted    = remitv1.RunState_RUN_STATE_HALTED
	runCancelled = remitv1.RunState_RUN_STATE_CANCELLED
)

func poolBed(t *testing.T) *tb.Bed {
	t.Parallel()
	return tb.New(t, tb.Options{}, tb.File("pools.yaml", pools))
}

// leased is a claim, and the worker that made it.
type leased struct {
	*remitv1.ClaimTaskResponse
	worker remitv1.ExchangeServiceClient
}

func claimWith(via *tb.Replica, by string, request *remitv1.ClaimTaskRequest) leased {
	worker := via.As(by).Exchange
	return leased{must(worker.ClaimTask(context.Background(), request)), worker}
}

// claimTask does not wait, and takes a lease that outlasts the test.
func claimTask(via *tb.Replica, by, topology, task string) leased {
	return claimWith(via, by, &remitv1.ClaimTaskRequest{Topology: topology, Task: task, Lease: durationpb.New(time.Hour)})
}

func awaitTask(via *tb.Replica, by, topology, task string) leased {
	l := claimWith(via, by, &remitv1.ClaimTaskRequest{Topology: topology, Task: task, Lease: durationpb.New(time.Hour), Wait: durationpb.New(tb.Patience)})
	if l.GetRun() == "" {
		panic(by + " got no task of " + topology)
	}
	return l
}

// claimBriefly takes a lease that lapses at once.
func claimBriefly(via *tb.Replica, by, topology string) leased {
	return claimWith(via, by, &remitv1.ClaimTaskRequest{Topology: topology, Lease: durationpb.New(time.Microsecond)})
}

func memo(text string) *remitv1.Item {
	return &remitv1.Item{Summary: object(fmt.Sprintf(`{"text": %q}`, text))}
}

func (l leased) send(key string, items ...*remitv1.Item) (*remitv1.SendResponse, error) {
	return l.worker.Send(context.Background(), &remitv1.SendRequest{
		Run: l.GetRun(), Task: l.GetTask(), Basis: l.GetInputs().GetHandle(), Lease: l.GetLease(), IdempotencyKey: key, Items: items,
	})
}

func (l leased) finish() { must(l.send("", memo("done"))) }

func (l leased) extend() error {
	_, err := l.worker.ExtendLease(context.Background(), &remitv1.ExtendLeaseRequest{Lease: l.GetLease(), Duration: durationpb.New(time.Hour)})
	return err
}

func (l leased) release() {
	must(l.worker.ExtendLease(context.Background(), &remitv1.ExtendLeaseRequest{Lease: l.GetLease(), Release: true}))
}

func wantNothing(t *testing.T, l leased) {
	t.Helper()
	if l.GetRun() != "" {
		t.Fatalf("got %v; want no task", l.ClaimTaskResponse)
	}
}

func wantLost(t *testing.T, err error) {
	t.Helper()
	tb.Refused(t, err, codes.FailedPrecondition, "LEASE_LOST")
}

func slots(n int, to string) (items []*remitv1.Item) {
	for range n {
		item := memo("a piece")
		item.To = to
		items = append(items, item)
	}
	return items
}

func databaseOf(t testing.TB, bed *tb.Bed) *pgx.Conn {
	db := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	t.Cleanup(func() { db.Close(context.Background()) })
	return db
}

func rowCount(db *pgx.Conn, sql string, args ...any) (n int) {
	must(0, db.QueryRow(context.Background(), sql, args...).Scan(&n))
	return n
}

func TestManyWorkersOnTwoReplicasGetEachTaskOnce(t *testing.T) {
	bed := poolBed(t)
	replicas := []*tb.Replica{bed.Replica, bed.Start()}
	const runs, perRun = 6, 20
	ctx, stop := context.WithTimeout(t.Context(), tb.Patience)
	defer stop()
	var seen sync.Map
	var done atomic.Int32
	var workers sync.WaitGroup
	for i := range 16 {
		worker := replicas[i%2].As([]string{"ann", "bob"}[i/2%2]).Exchange
		workers.Go(func() {
			for {
				claim, _ := worker.ClaimTask(ctx, &remitv1.ClaimTaskRequest{Topology: "swarm", Wait: durationpb.New(tb.Patience), Lease: durationpb.New(time.Hour)})
				if claim.GetRun() == "" {
					return
				}
				if _, twice := seen.LoadOrStore(claim.GetRun()+claim.GetSlot(), true); twice {
					t.Errorf("slot %s of %s was claimed twice", claim.GetSlot(), claim.GetRun())
				}
				leased{claim, worker}.finish()
				if done.Add(1) == runs*perRun {
					stop()
				}
			}
		})
	}
	for i := range runs {
		must(openRun(bed, "boss", "swarm", fmt.Sprint(i)).try("boss", "plan", slots(perRun, "work")...))
	}
	workers.Wait()
	for range runs {
		closing := claimTask(bed.Replica, "boss", "swarm", "close")
		if n := len(closing.GetInputs().GetInputs()); n != perRun {
			t.Fatalf("a run has %d results", n)
		}
		closing.finish()
	}
	if n := rowCount(databaseOf(t, bed), `SELECT count(*) FROM ready_tasks`); n != 0 {
		t.Errorf("%d tasks are left in the index", n)
	}
	bed.Verify()
}

func TestTheOldestTaskComesFirstAndAnAwardGoesToItsWinner(t *testing.T) {
	bed := poolBed(t)
	later, sooner := openRun(bed, "boss", "swarm", "later"), openRun(bed, "boss", "swarm", "sooner")
	must(sooner.try("boss", "plan", slices.Concat(slots(1, "work/bob"), slots(11, "work"))...))
	must(later.try("boss", "plan", slots(1, "work")...))
	var listed, claimed []string
	for request := (&remitv1.ListTasksRequest{PageSize: 5}); ; {
		page := must(bed.As("ann").Exchange.ListTasks(t.Context(), request))
		for _, task := range page.GetTasks() {
			listed = append(listed, task.GetSubject()+task.GetSlot())
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			break
		}
	}
	for range listed {
		l := claimTask(bed.Replica, "ann", "swarm", "work")
		claimed = append(claimed, l.GetSubject()+l.GetSlot())
	}
	want := strings.Fields("sooner2 sooner3 sooner4 sooner5 sooner6 sooner7 sooner8 sooner9 sooner10 sooner11 sooner12 later1")
	if !slices.Equal(listed, want) || !slices.Equal(claimed, want) {
		t.Errorf("listed %v, claimed %v", listed, claimed)
	}
	wantNothing(t, claimTask(bed.Replica, "ann", "swarm", ""))
	tasks := must(bed.As("bob").Exchange.ListTasks(t.Context(), &remitv1.ListTasksRequest{})).GetTasks()
	if len(tasks) != 13 || tasks[0].GetLeasedBy() != "" || tasks[1].GetLeasedBy() != "ann" || tasks[1].GetDeadline() == nil {
		t.Errorf("bob sees %v", tasks)
	}
	if won := claimTask(bed.Replica, "bob", "swarm", ""); won.GetSlot() != "1" {
		t.Errorf("the winner got %v", won.ClaimTaskResponse)
	}
}

func TestALapsedLeasePassesOnAndItsWorkerChangesNothing(t *testing.T) {
	bed := poolBed(t)
	other := bed.Start()
	run := openRun(bed, "boss", "job", "s")
	stale := claimBriefly(bed.Replica, "ann", "job")
	heir := awaitTask(other, "ann", "job", "work")
	wantLost(t, stale.extend())
	for _, item := range []*remitv1.Item{memo("late"), {Outcome: "failed"}} {
		_, err := stale.send("stale", item)
		wantLost(t, err)
	}
	stale.release()
	wantNothing(t, claimTask(bed.Replica, "bob", "job", ""))
	wantLost(t, leased{heir.ClaimTaskResponse, bed.As("bob").Exchange}.extend())
	if got := run.get("boss"); got.GetMessages() != 0 || got.GetTasks()[0].GetTry() != 1 {
		t.Fatalf("the stale worker changed the run: %v", got)
	}
	first := must(heir.send("k", memo("in time")))
	heir.worker = bed.As("ann").Exchange
	if again := must(heir.send("k", memo("in time"))); !proto.Equal(first, again) {
		t.Errorf("a repeat got %v, not %v", again, first)
	}
	wantLost(t, heir.extend())
}

func TestALapsedLeaseHoldsUntilItIsTakenAndAReleasedOneDoesNot(t *testing.T) {
	bed := poolBed(t)
	openRun(bed, "boss", "job", "s")
	slow := claimBriefly(bed.Replica, "ann", "job")
	must(0, slow.extend())
	wantNothing(t, claimTask(bed.Replica, "bob", "job", ""))
	slow.release()
	wantLost(t, slow.extend())
	claimBriefly(bed.Replica, "bob", "job").finish()
}

func TestASendAndAClaimNeverBothWin(t *testing.T) {
	bed := poolBed(t)
	other := bed.Start()
	for i := range 30 {
		openRun(bed, "boss", "job", fmt.Sprint(i))
		slow := claimBriefly(bed.Replica, "ann", "job")
		var heir leased
		var err error
		together(2, func(i int) {
			if i == 0 {
				heir = claimTask(other, "bob", "job", "")
			} else {
				_, err = slow.send("", memo("at the last moment"))
			}
		})
		if err == nil {
			wantNothing(t, heir)
		} else {
			wantLost(t, err)
			heir.finish()
		}
	}
}

func TestANewTryRoundOrRevisionIsClaimedAfresh(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.File("pools.yaml", pools), tb.File("team.yaml", smallTeam))
	openRun(bed, "boss", "job", "s")
	first := claimTask(bed.Replica, "ann", "job", "")
	must(first.send("", &remitv1.Item{Outcome: "failed"}))
	_, err := first.send("", memo("a second go"))
	wantLost(t, err)
	claimTask(bed.Replica, "bob", "job", "").finish()

	openRun(bed, "boss", "debate", "motion")
	for _, round := range []string{"@1", ""} {
		pro, con := claimTask(bed.Replica, "ann", "debate", "pro"), claimTask(bed.Replica, "bob", "debate", "con")
		if pro.GetTask() != "pro"+round {
			t.Fatalf("got %v", pro.ClaimTaskResponse)
		}
		pro.finish()
		con.finish()
	}

	run := openRun(bed, "asker", "team", "s")
	claimTask(bed.Replica, "asker", "team", "").finish()
	reply := claimTask(bed.Replica, "replier", "team", "")
	run.revise("replier", "reply", "ask")
	wantLost(t, reply.extend())
	claimTask(bed.Replica, "asker", "team", "").finish()
	claimTask(bed.Replica, "replier", "team", "").finish()
}

func TestTimeAloneMakesATaskReadyAndEndsALeaseAcrossARestart(t *testing.T) {
	bed := poolBed(t)
	bed.Token("boss")
	openRun(bed, "boss", "job", "kept")
	kept := claimTask(bed.Replica, "ann", "job", "")
	openRun(bed, "boss", "hurry", "s")
	hint := claimTask(bed.Replica, "ann", "hurry", "")
	bed.Kill()
	bed.Replica = bed.Start()
	if closing := awaitTask(bed.Replica, "boss", "hurry", ""); len(closing.GetInputs().GetMissing()) != 1 {
		t.Errorf("got %v", closing.ClaimTaskResponse)
	}
	hint.worker = bed.As("ann").Exchange
	if hint.GetRun() != "" { // a slow machine may have let its time pass
		wantLost(t, hint.extend())
	}
	wantNothing(t, claimTask(bed.Replica, "bob", "job", ""))
	kept.worker = hint.worker
	kept.finish()
}

func TestAClaimThatCanNeverBeMetIsRefused(t *testing.T) {
	bed := poolBed(t)
	refused := func(by string, request *remitv1.ClaimTaskRequest, code codes.Code, reason string) {
		t.Helper()
		request.Wait = durationpb.New(tb.Patience)
		_, err := bed.As(by).Exchange.ClaimTask(t.Context(), request)
		tb.Refused(t, err, code, reason)
	}
	refused("ann", &remitv1.ClaimTaskRequest{Topology: "jobs"}, codes.InvalidArgument, "UNKNOWN_TOPOLOGY")
	refused("ann", &remitv1.ClaimTaskRequest{Topology: "job", Task: "rest"}, codes.InvalidArgument, "UNKNOWN_TASK")
	refused("ann", &remitv1.ClaimTaskRequest{Topology: "job", Task: "close"}, codes.PermissionDenied, "NOT_OWNER")
	refused("ann", &remitv1.ClaimTaskRequest{Topology: "brief"}, codes.PermissionDenied, "NOT_OWNER")

	// An open run outlives its topology, even for a task that is not ready yet.
	openRun(bed, "boss", "job", "s")
	bed.Install(tb.Bundle(t, tb.File("pools.yaml", strings.Replace(pools, "  job:", "  renamed:", 1))))
	wantNothing(t, claimTask(bed.Replica, "boss", "job", "close"))
	claimTask(bed.Replica, "ann", "job", "work").finish()
	claimTask(bed.Replica, "boss", "job", "close").finish()
	refused("ann", &remitv1.ClaimTaskRequest{Topology: "job"}, codes.InvalidArgument, "UNKNOWN_TOPOLOGY")
}

func TestAFrozenWorkerGetsNoTaskAndAWaitEndsOnDrain(t *testing.T) {
	bed := poolBed(t)
	openRun(bed, "boss", "job", "held")
	held := claimTask(bed.Replica, "ann", "job", "")
	wait := func(by, topology string) <-chan error {
		answer := make(chan error, 1)
		worker := bed.As(by).Exchange
		go func() {
			claim, err := worker.ClaimTask(t.Context(), &remitv1.ClaimTaskRequest{Topology: topology, Wait: durationpb.New(10 * time.Minute)})
			if claim.GetRun() != "" {
				t.Errorf("%s got %v", by, claim)
			}
			answer <- err
		}()
		return answer
	}
	frozen, drained := wait("ann", "job"), wait("bob", "swarm")
	must(bed.As("operator").Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Principal: "ann"}))
	tb.Refused(t, held.extend(), codes.PermissionDenied, "FROZEN")
	held.release()
	tb.Refused(t, <-frozen, codes.PermissionDenied, "FROZEN")
	claimTask(bed.Replica, "bob", "job", "").finish()
	bed.Parts().Drain()
	if err := <-drained; err != nil && status.Code(err) != codes.Unavailable { // it may have arrived after the drain began
		t.Error(err)
	}
}

func TestP11AForgedIndexGivesNoTaskAndShowsNoRun(t *testing.T) {
	bed := poolBed(t)
	run := openRun(bed, "boss", "swarm", "secret")
	must(run.try("boss", "plan", slots(1, "work/bob")...))
	db := databaseOf(t, bed)
	must(db.Exec(t.Context(), `UPDATE teams SET principals = '{ann, bob, stranger}';
		INSERT INTO ready_tasks (run, turn, team, ready_since, rank) SELECT run, 'forged', team, ready_since, 0 FROM ready_tasks;
		INSERT INTO ready_tasks (run, turn, team, ready_since, rank) SELECT 'run_none', turn, team, ready_since, 0 FROM ready_tasks`))
	tasks := must(bed.As("ann").Exchange.ListTasks(t.Context(), &remitv1.ListTasksRequest{})).GetTasks()
	runs := must(bed.As("stranger").Review.ListRuns(t.Context(), &remitv1.ListRunsRequest{})).GetRuns()
	if len(tasks)+len(runs) > 0 {
		t.Errorf("%v and %v were shown", tasks, runs)
	}
	wantNothing(t, claimTask(bed.Replica, "ann", "swarm", ""))
}

func TestOneResultAmongAThousandSlotsChangesOneRow(t *testing.T) {
	bed := poolBed(t)
	must(openRun(bed, "boss", "swarm", "s").try("boss", "plan", slots(1000, "work")...))
	db := databaseOf(t, bed)
	must(db.Exec(t.Context(), `CREATE TEMPORARY TABLE before AS SELECT turn, xmin::text AS written FROM ready_tasks`))
	claimTask(bed.Replica, "ann", "swarm", "").finish()
	if n := rowCount(db, `SELECT count(*) FROM ready_tasks r JOIN before b ON b.turn = r.turn AND b.written = r.xmin::text`); n != 999 {
		t.Errorf("%d rows are as they were", n)
	}
}

func TestARunOfRelease1IsClaimedAndFinished(t *testing.T) {
	t.Parallel()
	const dir = "testdata/release-1"
	url, db := loadLedger(t, dir)
	// The fixture's payments must not go on, since its bank is not there.
	must(db.Exec(t.Context(), `UPDATE public.intents SET due = NULL`))
	bed := fixtureBed(t, dir, url)
	bed.Install(tb.Bundle(t, tb.File("pools.yaml", pools)))

	// Release 1 wrote an opening with no rules, and a row with no MAC and no index.
	store := must(ledger.Open(t.Context(), url, bed.Keys))
	defer store.Close()
	id := ids.Run(store.Installation(), "boss", "old")
	digest := bed.Parts().Authority.Bundle().Digest
	now := store.Now()
	must(store.Runs().Append(ledger.Append{Run: id, Bundle: digest, Subject: receipts.Hash([]byte("job\nold")), Most: 1, Events: []ledger.RunEvent{{
		Receipt: receipts.Receipt{Time: now, Actor: "boss", Outcome: "opened", Subject: "job", Bundle: digest},
		Data:    json.RawMessage(fmt.Sprintf(`{"at":%q,"by":"boss","opened":{"topology":"job","subject":"old"}}`, now.Format(time.RFC3339Nano))),
	}}}))
	must(db.Exec(t.Context(), `UPDATE public.runs SET mac = NULL, indexed = DEFAULT`))

	tb.Eventually(t, "the sweep", func() bool { return rowCount(db, `SELECT count(*) FROM public.ready_tasks`) == 1 })
	if rowCount(db, `SELECT count(mac) FROM public.runs`) != 0 {
		t.Error("the sweep vouched for the run")
	}
	_, err := bed.As("boss").Exchange.CancelRun(t.Context(), &remitv1.CancelRunRequest{Run: id})
	tb.Refused(t, err, codes.FailedPrecondition, "NOT_ADOPTED")
	claimTask(bed.Replica, "ann", "job", "").finish()
	claimTask(bed.Replica, "boss", "job", "").finish()
	wantRuns(t, bed, "boss", &remitv1.ListRunsRequest{State: runDone, Subject: "old"}, "old")
}
