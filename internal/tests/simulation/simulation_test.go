// Package simulation_test plays whole lives of one intent: the real pure core, inside a model of the
// replicas, the ledger and the target, on a clock and dice that a seed decides.
package simulation_test

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/intent"
)

var (
	histories = flag.Uint64("histories", 2000, "how many histories to play at each level")
	first     = flag.Uint64("first", 1, "the seed of the first of them")
	replay    = flag.Uint64("seed", 0, "play only this seed, and print its story")
)

// level is what an action declares. The model of the target keeps exactly that and no more.
type level struct {
	name                            string
	readback, fence, dedupe, settle bool
	// style names the action of http_test.go that reads the target's answers, if one does.
	style string
}

var levels = []level{
	{name: "none", readback: true},
	{name: "none-blind"},
	{name: "settle", readback: true, settle: true},
	{name: "dedupe", readback: true, dedupe: true},
	{name: "dedupe-blind", dedupe: true},
	{name: "dedupe-settle", readback: true, dedupe: true, settle: true},
	{name: "fence", readback: true, fence: true},
	{name: "fence-dedupe-settle", readback: true, fence: true, dedupe: true, settle: true},
	{name: "lookup-settle", style: "lookup", readback: true, settle: true},
	{name: "final-settle", style: "final", readback: true, settle: true},
	{name: "pages-fence", style: "pages", readback: true, fence: true},
	{name: "deletion-settle", style: "deletion", readback: true, settle: true},
	{name: "poll-dedupe-settle", style: "poll", readback: true, dedupe: true, settle: true},
	{name: "poll-blind", style: "poll-blind"},
}

func TestSimulation(t *testing.T) {
	for _, l := range levels {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			if *replay != 0 {
				if w := play(l, *replay, t.Output()); w.verdict != "" {
					t.Fatal(w.verdict)
				}
				return
			}
			seen := map[string]int{}
			for seed := *first; seed < *first+*histories; seed++ {
				w := play(l, seed, nil)
				if w.verdict != "" {
					t.Fatalf("%s\nreplay: go test ./internal/tests/simulation -run 'TestSimulation/^%s$' -seed %d", w.verdict, l.name, seed)
				}
				for event := range w.seen {
					seen[event]++
				}
			}
			t.Logf("%d histories: %v", *histories, seen)
			for _, event := range l.mustSee() {
				if seen[event] == 0 && *histories >= 1000 {
					t.Errorf("no history had %q, so the simulation has lost its reach", event)
				}
			}
		})
	}
}

func (l level) mustSee() []string {
	events := []string{
		"SUCCEEDED", "FAILED", "DENIED", "EXPIRED", "CANCELLED", "ESCALATED", "PROCESSING", "attempt 3",
		"stale", "narrowed", "late", "in doubt", "held", "late reply", "resolved", "resolve refused",
	}
	if l.style != "" {
		events = append(events, "a proxy's 404")
	}
	if strings.HasPrefix(l.style, "poll") {
		events = append(events, "polled")
	}
	if l.fence {
		events = append(events, "closed by fence", "fenced off")
	}
	if l.settle {
		events = append(events, "closed by settle")
	}
	if l.dedupe {
		events = append(events, "replayed")
	}
	return events
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(50) {
		var once, again strings.Builder
		play(levels[int(seed)%len(levels)], seed, &once)
		play(levels[int(seed)%len(levels)], seed, &again)
		if once.Len() == 0 || once.String() != again.String() {
			t.Fatalf("seed %d tells two stories:\n%s\n%s", seed, &once, &again)
		}
	}
}

// Each guarantee rests on the target. If it is declared and not kept, the judge must see harm.
func TestAFalseGuaranteeIsCaught(t *testing.T) {
	for name, declare := range map[string]func(*intent.Rules){
		"settle": func(r *intent.Rules) { r.Settle = time.Second },
		"dedupe": func(r *intent.Rules) { r.Dedupe = time.Hour },
	} {
		var verdicts []string
		for seed := range uint64(1000) {
			w := newWorld(levels[0], seed, nil)
			declare(&w.rules)
			w.lenient = true
			w.run()
			verdicts = append(verdicts, w.verdict)
		}
		if !slices.ContainsFunc(verdicts, func(v string) bool { return strings.Contains(v, "double effect") }) {
			t.Errorf("a false %s gave no double effect", name)
		}
	}
}

func TestBelievingAProxys404IsCaught(t *testing.T) {
	credulous := level{style: "credulous", readback: true, settle: true}
	for seed := range uint64(2000) {
		if strings.Contains(play(credulous, seed, nil).verdict, "double effect") {
			return
		}
	}
	t.Error("it gave no double effect")
}
