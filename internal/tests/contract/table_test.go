package contract

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/internal/tests/testbed"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// testCase and step are explained at the top of cases.yaml.
type testCase struct {
	Name  string
	Shop  bool
	Steps []step
	Paid  int
	Sent  *int
	Books []string
}

type step struct {
	Do, As, Token, Want, Reason, Field, Save string
	With, Has                                any
	Faults, Bank                             []string
	Down, Approve                            bool
	RetryFor                                 float64 `yaml:"retry_for"`
	Requests                                 *int
}

// command is what a driver reads.
type command struct {
	Addr     string          `json:"addr"`
	Token    string          `json:"token"`
	RetryFor float64         `json:"retryFor"`
	Do       string          `json:"do"`
	With     json.RawMessage `json:"with"`
}

// result is what a driver writes. Value is what the call returned, or the intent or batch of its error, in protobuf's JSON.
type result struct {
	Outcome, Reason, Field, Message string
	Value                           any
}

// driver makes one call with a new client.
type driver func(command) result

var bankFaults = map[string]bank.Fault{"lose-request": bank.LoseRequest, "lose-reply": bank.LoseReply, "processing": bank.Processing, "decline": bank.Decline}

func runTable(t *testing.T, start func(*testing.T) driver) {
	t.Parallel()
	var table struct {
		Shared []any
		Cases  []testCase
	}
	decoder := yaml.NewDecoder(bytes.NewReader(read(t, "cases.yaml")))
	decoder.KnownFields(true)
	if err := decoder.Decode(&table); err != nil || len(table.Cases) == 0 {
		t.Fatalf("reading the cases: %v", err)
	}
	for _, c := range table.Cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			c.run(t, start(t))
		})
	}
}

func read(t *testing.T, path string) []byte {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func (c testCase) run(t *testing.T, call driver) {
	options := testbed.Options{Files: testbed.Bundle(t,
		testbed.File("more.yaml", string(read(t, "more.yaml"))),
		testbed.File("open.rego", "package open\n\nallow := true\n"),
		testbed.Replace("rights: [propose, execute]\n", "rights: [propose, execute, delegate]\n"),
	)}
	if c.Shop {
		options.Files = testbed.Shop(t)
	}
	bed := testbed.New(t, options)
	s := stage{t: t, bed: bed, proxy: startProxy(t, bed), call: call, saved: map[string]any{}}
	for i, step := range c.Steps {
		s.play(fmt.Sprintf("step %d, %s", i+1, step.Do), step)
	}
	bed.Paid(c.Paid, *cmp.Or(c.Sent, &c.Paid))
	if got := bed.Bank.History("1"); fmt.Sprint(got) != fmt.Sprint(c.Books) {
		t.Errorf("the shop's books have %v, want %v", got, c.Books)
	}
}

type stage struct {
	t     *testing.T
	bed   *testbed.Bed
	proxy *proxy
	call  driver
	saved map[string]any
}

func (s stage) play(name string, step step) {
	for _, fault := range step.Bank {
		s.bed.Bank.Fail(bankFaults[fault])
	}
	s.proxy.spoil(step.Faults)
	asked := command{Addr: s.proxy.Listener.Addr().String(), RetryFor: cmp.Or(step.RetryFor, 60), Do: step.Do, With: s.fill(step.With)}
	asked.Token = strings.Trim(string(s.fill(step.Token)), `"`)
	if asked.Token == "" {
		asked.Token = s.bed.Token(cmp.Or(step.As, "payer"))
	}
	if step.Down {
		s.proxy.Listener.Close()
	}
	answered := make(chan result, 1)
	go func() { answered <- s.call(asked) }()
	if step.Approve {
		s.approveMeanwhile(len(step.Faults))
	}
	got := <-answered
	if got.Outcome != cmp.Or(step.Want, "ok") || step.Reason != "" && got.Reason != step.Reason || step.Field != "" && got.Field != step.Field {
		s.t.Fatalf("%s: want %s %s %s, got %+v", name, cmp.Or(step.Want, "ok"), step.Reason, step.Field, got)
	}
	if want := decode(s.t, s.fill(step.Has)); step.Has != nil && !holds(got.Value, want) {
		s.t.Fatalf("%s: want %v in %v", name, want, got.Value)
	}
	if step.Requests != nil && s.proxy.requests() != *step.Requests {
		s.t.Fatalf("%s: it made %d requests, want %d", name, s.proxy.requests(), *step.Requests)
	}
	s.saved[step.Save] = got.Value
}

// approveMeanwhile approves what was saved as "waiting", once the client has got past its faults.
func (s stage) approveMeanwhile(faults int) {
	testbed.Eventually(s.t, "the client asks", func() bool { return s.proxy.requests() > faults })
	id := fmt.Sprint(lookUp(s.saved, "waiting.id"))
	for _, name := range []string{"approver-a", "approver-b"} {
		approver := s.bed.As(name)
		if strings.HasPrefix(id, "ba_") {
			approver.ApproveBatch(approver.GetBatch(id))
		} else {
			approver.Approve(approver.Get(id))
		}
	}
}

var reference = regexp.MustCompile(`\$[a-z]+(\.\w+)+`)

// fill writes a value as JSON, with each reference such as $first.id replaced by what was saved.
func (s stage) fill(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		s.t.Fatal(err)
	}
	return reference.ReplaceAllFunc(text, func(path []byte) []byte {
		found, ok := lookUp(s.saved, string(path[1:])).(string)
		if !ok {
			s.t.Fatalf("nothing was saved as %s", path)
		}
		return []byte(found)
	})
}

func lookUp(value any, path string) any {
	for name := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		value = object[name]
		if i, err := strconv.Atoi(name); err == nil && i < len(list) {
			value = list[i]
		}
	}
	return value
}

func decode(t *testing.T, text []byte) (value any) {
	if err := json.Unmarshal(text, &value); err != nil {
		t.Errorf("%v in %s", err, text)
	}
	return value
}

// holds reports whether got has all that want has. An integer may be written as a string.
func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for name, inner := range want {
			if !holds(object[name], inner) {
				return false
			}
		}
		return object != nil
	case []any:
		list, _ := got.([]any)
		for i := range min(len(list), len(want)) {
			if !holds(list[i], want[i]) {
				return false
			}
		}
		return len(list) == len(want)
	}
	return got == want || fmt.Sprint(got) == fmt.Sprint(want)
}
