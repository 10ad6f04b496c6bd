package receipts_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/receipts"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fixture(name string) []byte { return must(os.ReadFile("testdata/v1/" + name)) }

func verifier() receipts.Verifier {
	keys := must(receipts.ParseKeys(string(fixture("verifier.key"))))
	return receipts.Verifier{Keys: keys, Kept: new(must(keys.Open(string(fixture("kept.checkpoint")))))}
}

func TestTheFixtureVerifiesHoweverItWasSaved(t *testing.T) {
	windows := func(text []byte) string { return "\uFEFF" + strings.ReplaceAll(string(text), "\n", "\r\n") + "\r\n" }
	keys := must(receipts.ParseKeys(windows(fixture("verifier.key"))))
	v := receipts.Verifier{Keys: keys, Kept: new(must(keys.Open(windows(fixture("kept.checkpoint")))))}
	for name, complete := range map[string]bool{"log.jsonl": true, "intent.jsonl": false} {
		want := must(verifier().Verify(bytes.NewReader(fixture(name))))
		if got := must(v.Verify(strings.NewReader(windows(fixture(name))))); got != want || got.Complete != complete {
			t.Errorf("%s: %+v, not %+v", name, got, want)
		}
	}
}

func TestACheckpointOpensAfterItWasPastedIntoAMail(t *testing.T) {
	v := verifier()
	for _, end := range []string{" \n", "\t \r\n", "\r"} {
		if got, err := v.Keys.Open(strings.ReplaceAll(string(fixture("kept.checkpoint")), "\n", end)); err != nil || got != *v.Kept {
			t.Errorf("%q: %+v, %v", end, got, err)
		}
	}
}

// tamper makes one random change, removal, insertion or reordering, of bytes or of lines.
func tamper(r *rand.Rand, export []byte) []byte {
	lines := slices.Collect(bytes.Lines(bytes.Clone(export)))
	i, j := r.IntN(len(lines)), r.IntN(len(lines))
	line := lines[i]
	at := r.IntN(len(line) - 1)
	char := byte(' ' + r.IntN(95))
	switch r.IntN(8) {
	case 0:
		line[at] = char
	case 1:
		lines[i] = slices.Delete(line, at, at+1)
	case 2:
		lines[i] = slices.Insert(line, at, char)
	case 3:
		lines = slices.Delete(lines, min(i, j), max(i, j)+1)
	case 4:
		lines = slices.Insert(lines, j, line)
	case 5:
		lines[i], lines[j] = lines[j], line
	case 6:
		lines = slices.Delete(lines, i, i+1)
	case 7:
		if cut := bytes.Index(line, []byte(`},"detail":{`)); cut >= 0 {
			lines[i] = append(line[:cut+1], "}\n"...)
		}
	}
	return bytes.Join(lines, nil)
}

func TestAnyTamperingIsCaught(t *testing.T) {
	r, v := rand.New(rand.NewPCG(5, 6962)), verifier()
	for _, name := range []string{"log.jsonl", "intent.jsonl"} {
		export := fixture(name)
		for try := range 600 {
			changed := tamper(r, export)
			_, err := v.Verify(bytes.NewReader(changed))
			if _, failed := errors.AsType[*receipts.Failure](err); failed == bytes.Equal(changed, export) {
				t.Fatalf("%s, try %d: %v\n%s", name, try, err, changed)
			}
		}
	}
}

// FuzzVerify demands that the reader never panics, and that whatever passes holds only genuine receipts.
func FuzzVerify(f *testing.F) {
	genuine, v := map[string]int64{}, verifier()
	v.Each = func(e *receipts.Entry) error { genuine[string(e.Body)+string(e.Beside)] = e.Position; return nil }
	whole := must(v.Verify(bytes.NewReader(fixture("log.jsonl"))))
	f.Add(fixture("log.jsonl"))
	f.Add(fixture("intent.jsonl"))
	f.Fuzz(func(t *testing.T, export []byte) {
		v, forged := v, false
		v.Each = func(e *receipts.Entry) error {
			position, ok := genuine[string(e.Body)+string(e.Beside)]
			forged = forged || !ok || position != e.Position
			return nil
		}
		if report, err := v.Verify(bytes.NewReader(export)); err == nil && (forged || report.Complete && report.Receipts != whole.Receipts) {
			t.Fatalf("it passes as %+v", report)
		}
	})
}

func TestTheVectorsOfTheSpecification(t *testing.T) {
	page := string(must(os.ReadFile("../docs/receipts.md")))
	detail := `{"salt":"AAAA","data":{"note":"hi"}}`
	body := `{"v":1,"chain":"authority","seq":0,"time":"2030-01-01T00:00:00Z","kind":"authority","outcome":"grant_revoked","subject":"pay"}`
	leaf := func(text string) tlog.Hash { return tlog.RecordHash([]byte(text)) }
	for _, vector := range []string{
		detail, body, receipts.Hash([]byte(detail)), receipts.Hash([]byte(body)), leaf(body).String(),
		receipts.Root([]tlog.Hash{leaf("a"), leaf("b"), leaf("c")}).String(), receipts.EmptyLog("").Root.String(),
		receipts.BundleDigest(map[string][]byte{"b.rego": []byte("y"), "a.yaml": []byte("x")}),
	} {
		if !strings.Contains(page, "`"+vector+"`") {
			t.Errorf("the page lacks %s", vector)
		}
	}
}
