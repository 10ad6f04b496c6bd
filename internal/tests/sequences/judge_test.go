package sequences_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

var (
	histories = flag.Uint64("histories", 4000, "how many histories to play")
	replay    = flag.Uint64("seed", 0, "play only this seed, and print its story")
)

func TestSimulationOfSequences(t *testing.T) {
	if *replay != 0 {
		if w := play(*replay, t.Output()); w.verdict != "" {
			t.Fatal(w.verdict)
		}
		return
	}
	seen := map[string]int{}
	for seed := range *histories {
		w := play(seed+1, nil)
		if w.verdict != "" {
			t.Fatalf("%s\nreplay: go test ./internal/tests/sequences -v -run Simulation -seed %d", w.verdict, seed+1)
		}
		for what := range w.seen {
			seen[what]++
		}
	}
	t.Logf("%d histories: %v", *histories, seen)
	for _, what := range []string{
		"DONE", "UNDONE", "PARTIAL", "NOTHING_DONE", "a crash", "a commit in doubt", "a lost request or reply", "a cancellation", "a revocation",
		"an attempt that its batch overtook", "a stop while an outcome was unknown", "a member or an undo ESCALATED", "a member or an undo DUPLICATE",
	} {
		if seen[what] == 0 && *histories >= 1000 {
			t.Errorf("no history had %q, so the simulation has lost its reach", what)
		}
	}
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(50) {
		var once, again strings.Builder
		play(seed, &once)
		play(seed, &again)
		if once.Len() == 0 || once.String() != again.String() {
			t.Fatalf("seed %d tells two stories:\n%s\n%s", seed, &once, &again)
		}
	}
}

// The judge goes by the target's books, and never by what Remit believes.

func (w *world) judgeStep(index int) {
	switch {
	case w.done[index] > 0:
		w.fail("double effect: step %d", index)
	case index > 0 && w.done[index-1] == 0:
		w.fail("out of order: step %d came before step %d", index, index-1)
	case w.undoing:
		w.fail("out of order: step %d landed after an earlier one was undone", index)
	}
}

func (w *world) judgeUndo(index int, byTheBatch bool) {
	switch {
	case w.done[index] == 0:
		w.fail("undone without having happened: step %d", index)
	case w.undone[index] > 0:
		w.fail("undone twice: step %d", index)
	case byTheBatch && w.batch.OnFailure != receipts.OnFailureUndo:
		w.fail("undone unasked: step %d", index)
	case byTheBatch && w.standing(index+1) > 0:
		w.fail("out of order: step %d was undone while a later one stands", index)
	}
	w.undoing = w.undoing || byTheBatch
}

// standing counts the steps from an index on that have happened and have not been undone.
func (w *world) standing(from int) (n int) {
	for index := from; index < len(w.members); index++ {
		n += w.done[index] - w.undone[index]
	}
	return n
}

// judgeState holds a final state to the books, now and whenever they change.
func (w *world) judgeState() {
	var truthful bool
	switch happened := len(w.done); w.batch.State {
	case batch.Done:
		truthful = happened == len(w.members)
	case batch.NothingDone:
		truthful = happened == 0
	case batch.Undone:
		truthful = happened > 0 && w.standing(0) == 0
	case batch.Partial:
		truthful = happened > 0 && happened < len(w.members)
	default:
		return
	}
	if !truthful {
		w.fail("false answer: %s, with %v done and %v undone", w.batch.State, w.done, w.undone)
	}
}

func (w *world) judgeCommit(c *intent.Change) {
	stopped := w.batch.Stop != nil
	if c.Intent.Batch != nil && c.Reserve && (stopped || w.batch.State.Final()) {
		w.fail("out of order: %s began after its batch had stopped", c.Intent.ID)
	}
	if c.Intent.Batch != nil && stopped && c.Intent.State == intent.Unknown {
		w.seen["a stop while an outcome was unknown"] = true
	}
}

func (w *world) judgeEnd() {
	if !w.batch.State.Final() {
		w.fail("liveness: the batch is still %s: %v", w.batch.State, w.batch.Reasons)
	}
	for _, id := range w.members {
		if in := w.rows[id]; !in.State.Final() || (in.UndoneBy() != "") != (w.undone[in.Batch.Index] > 0) {
			w.fail("false answer: %s is %s and undone by %q, with %v undone", id, in.State, in.UndoneBy(), w.undone)
		}
	}
}
