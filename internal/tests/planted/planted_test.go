// Package planted_test checks the checks. It plants one bug at a time in a copy of a source file,
// builds with that copy laid over the real one, and wants the checks to fail for the right reason.
package planted_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const root = "../../.."

// check is one `go test`, and what its failure must say.
type check struct {
	name, pkg, run, says string
}

type bug struct {
	name, file, old, planted string
	checks                   []check
}

func transcript(file string) check {
	return check{name: "transcripts", pkg: "internal/intent", run: "TestTranscripts", says: `testdata/` + file + `\.txt:\d+`}
}

func simulation(level, says string) check {
	return check{name: "simulation", pkg: "internal/tests/simulation", run: "TestSimulation/^" + level + "$", says: says}
}

func faultRun(says string) check {
	return check{name: "fault run", pkg: "internal/tests/faultrun", run: "TestFaultRun$", says: says}
}

func faults(run, says string) check {
	return check{name: "faults", pkg: "internal/tests/faults", run: run, says: says}
}

var bugs = []bug{{
	name: "retry on an empty readback",
	file: "internal/intent/advance.go",
	old:  "return !in.anyOpen() || c.withinDedupeWindow()", planted: "return !in.anyOpen() || c.withinDedupeWindow() || in.LastReadbackEmpty",
	checks: []check{transcript("readback"), simulation("settle", "double effect"), faultRun("double effect: ")},
}, {
	name: "FAILED on the refusal of attempt 2",
	file: "internal/intent/reply.go",
	old:  "case OutcomeRefused:", planted: "case OutcomeRefused:\nif a == in.latest() { c.move(Failed) }",
	checks: []check{
		transcript("dedupe"), simulation("dedupe", "false answer: FAILED|a FAILED intent has no open attempt"),
		faults("TestARefusalOfAttemptTwo", "the intent is STATE_FAILED"),
	},
}, {
	name: "settle judged when the readback ends",
	file: "internal/intent/readback.go",
	old:  "rb.Began.After(", planted: "c.now.After(",
	checks: []check{transcript("settle"), simulation("settle", "double effect|false answer")},
}, {
	name: "the kernel notes the time after the readback",
	file: "internal/kernel/readback.go",
	old:  "rb.Finding =", planted: "rb.Began = t.k.Ledger.Now()\nrb.Finding =",
	checks: []check{faults("TestASlowReadbackProvesOnly", "the bank booked")},
}, {
	name: "the ledger ignores a narrowing of authority",
	file: "ledger/commit_fast.go",
	old:  "SELECT epoch <= ? AND", planted: "SELECT 0 <= ?::bigint AND",
	checks: []check{{name: "guards", pkg: "ledger", run: "TestOneRoundTrip", says: "committed is true.*Narrowed:true"}, faultRun("effect without authority: ")},
}, {
	name: "undo while unknown",
	file: "internal/batch/advance.go",
	old:  "	case b.Stop != nil:\n",
	planted: `	case b.Stop != nil && underWay.State == intent.Unknown && b.OnFailure == receipts.OnFailureUndo && b.Admitted > 1:
		b.ToUndo, b.UndoBy = b.Admitted-1, c.now.Add(proposeUndoWithin)
		c.show(Undoing, false)
		return LookAgain
	case b.Stop != nil:
`,
	checks: []check{
		{name: "transcripts", pkg: "internal/batch", run: "TestTranscripts", says: `testdata/undo\.txt differs`},
		{name: "simulation", pkg: "internal/tests/sequences", run: "TestSimulationOfSequences", says: "out of order: step . (was undone while a later one stands|landed after)"},
	},
}}

// Catching them takes minutes, so that test has the tag slow. This one keeps it from going stale meanwhile.
func TestEveryBugCanStillBePlanted(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) { b.plant(t) })
	}
}

// plant returns the path of an overlay for the go command.
func (b bug) plant(t *testing.T) string {
	original, err := filepath.Abs(filepath.Join(root, b.file))
	must(t, err)
	source, err := os.ReadFile(original)
	must(t, err)
	if n := strings.Count(string(source), b.old); n != 1 {
		t.Fatalf("%q stands %d times in %s, not once; plant this bug in the code as it is now", b.old, n, b.file)
	}
	dir := t.TempDir()
	patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(patched, []byte(strings.Replace(string(source), b.old, b.planted, 1)), 0o600))
	text, err := json.Marshal(map[string]any{"Replace": map[string]string{original: patched}})
	must(t, err)
	must(t, os.WriteFile(overlay, text, 0o600))
	return overlay
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
