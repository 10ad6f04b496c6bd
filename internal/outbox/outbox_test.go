package outbox

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

var asker = sender{id: "asker", name: "asker"}

// written makes an entry of names and values with | between them.
func written(text string) entry { return entry{id: "7-0", pairs: strings.Split(text, "|")} }

func TestAMissingValueMayBeSpeltInManyWays(t *testing.T) {
	for _, none := range absent {
		text := "swarm_id|r|type|result|timestamp|\xff|msg_id|?|parent_id|?|from_agent|?|to_agent|?|cost|?|items|?|trace|?"
		got, err := written(strings.ReplaceAll(text, "?", none)).envelopes(asker)
		if err != nil {
			t.Fatalf("%q: %v", none, err)
		}
		if e := got[0]; e.ID != "7-0" || e.From != "asker" || e.Parent != "" || e.To != "" {
			t.Errorf("%q: %+v", none, e)
		}
	}
}

func TestARefusalNamesWhatIsWrongWithAnEntry(t *testing.T) {
	const result = "swarm_id|r|type|result|"
	for text, want := range map[string]string{
		`data|{"swarm_id": "r"}`:                       "swarm_id: it is required",
		"swarm_id|r":                                   `type: "" is not`,
		result + "type|task":                           "type: the entry has it twice",
		result + "paylod|{}":                           `did you mean "payload"`,
		result + "\xff|x":                              "a field's name: it is not valid UTF-8",
		result + "msg_id|\xff":                         "msg_id: it is not valid UTF-8",
		result + "payload|{\"a\": \"\xff\"}":           "payload: the JSON is not valid UTF-8",
		result + "payload|{'a': 1}":                    "json.dumps",
		result + "payload|[object Object]":             "JSON.stringify",
		result + "payload|[1]":                         "payload: it must be a JSON object",
		result + "estimate|1.5":                        "estimate: it must be a whole number",
		result + "task|" + strings.Repeat("x", 257):    "task: it has 257 bytes",
		result + "items|[]":                            "items: it must be a JSON array",
		result + "items|[{}, 1]":                       "items.1: it must be a JSON object",
		result + `items|[{"from_agent": "payer"}]`:     "items.0: from_agent: an item may have only",
		result + `items|[{}]|cost|{"tokens_in": 1000}`: "cost: the entry has items",
	} {
		_, err := written(text).envelopes(asker)
		if n, _ := refusalNotice(err); n == nil || !strings.Contains(n.Message, want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestOnlyAVerdictOnTheEntryIsSentBack(t *testing.T) {
	for _, passing := range []error{
		refusal.New(refusal.Precondition, authority.Frozen, "frozen"),
		refusal.New(refusal.Forbidden, authority.Frozen, "frozen"),
		refusal.New(refusal.Exhausted, refusal.RateLimited, "too fast"),
		refusal.New(refusal.Unauthenticated, authority.UnknownPrincipal, "not in this bundle"),
		refusal.ErrStopping, refusal.ErrNoMemory, ledger.ErrUnavailable, context.DeadlineExceeded, errors.New("a bug"),
	} {
		if n, err := refusalNotice(passing); n != nil || !errors.Is(err, passing) {
			t.Errorf("%v is sent back", passing)
		}
	}
	if n, _ := refusalNotice(refusal.New(refusal.Precondition, run.AlreadyDone, "done")); n == nil {
		t.Error("a verdict is tried again")
	}
}

func TestAnAgentThatAnswersEveryNoticeIsToldOnce(t *testing.T) {
	for _, field := range []string{"parent_id", "msg_id"} {
		e := written("type|result")
		notices := 0
		for ; !e.isEcho() && notices < 10; notices++ {
			_, err := e.envelopes(asker)
			n, _ := refusalNotice(err)
			received := entry{pairs: n.pairs("asker", e, time.Now())}
			if !received.isEcho() {
				t.Errorf("%v would be answered if it came back as it is", received)
			}
			e = written("swarm_id|r|type|result|" + field + "|" + received.field("msg_id"))
		}
		if notices != 2 {
			t.Errorf("an agent that copies the id to %s gets %d notices", field, notices)
		}
	}
}

// principals is a directory that never changes.
type principals map[string]authority.Principal

func (principals) Sync(context.Context) error { return nil }

func (p principals) Bundle() *bundle.Bundle { return &bundle.Bundle{Principals: p} }

func (p principals) Canonical(name string) string {
	return authority.NewGraph().WithBundle(authority.Declared{Principals: p}).Canonical(name)
}

func TestWhoseOutboxIsRead(t *testing.T) {
	directory := principals{
		"worker-1": {ID: "worker-1", Kind: authority.Agent, Aliases: []string{"worker-old", "helper", "spiffe://corp/w"}},
		"payer":    {ID: "payer", Kind: authority.Agent, Aliases: []string{"worker-2"}},
		"ann":      {ID: "ann", Kind: authority.Human},
	}
	for pattern, want := range map[string][]string{
		"worker-*": {"worker-1", "worker-old"},
		"*":        {"helper", "payer", "worker-1", "worker-2", "worker-old"},
		"ann":      {"ann"},
		"nobody":   nil,
	} {
		s := senders{directory, []string{pattern}}
		if got := s.names(); !slices.Equal(got, want) {
			t.Errorf("%s opens %v", pattern, got)
		}
		for _, name := range []string{"worker-1", "worker-old", "worker-2", "worker-1/sub", "ann", "nobody"} {
			if _, open := s.find(name); open != slices.Contains(want, name) {
				t.Errorf("%s: the outbox of %s is open: %t", pattern, name, open)
			}
		}
	}
}
