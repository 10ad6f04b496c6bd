package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/receipts"
)

var monday = time.Date(2030, 1, 7, 0, 0, 0, 0, time.UTC)

// paying is a bundle whose one grant has these further terms, and whose policy these further rules.
func paying(t *testing.T, terms, rules string) *bundle.Bundle {
	t.Helper()
	b, err := bundle.Load(bundle.Files{"pay.rego": []byte("package pay\nallow := true\n" + rules), "remit.yaml": []byte(`
principals: {payer: {kind: agent}}
targets: {bank: {http: {url: "https://bank.example"}}}
actions:
  pay:
    target: bank
    policy: pay
    params: {type: object, required: [to, cents], properties: {to: {type: string}, cents: {type: integer}}}
    resource: params.to
    amount: params.cents
    unit: EUR
    call: {method: POST, path: /pay, json: params}
grants:
  pay: {to: payer, rights: [propose, execute], actions: [pay], resources: ["*"]` + terms + "}\n")})
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// paid is the one decision of a payment that succeeded.
func paid(id, to string, cents int64, at time.Time) Record {
	payer := authority.Actor{ID: "payer"}
	content, _ := pin.Content{Action: "pay", Params: fmt.Appendf(nil, `{"to":%q,"cents":%d}`, to, cents)}.Encode()
	detail, _ := json.Marshal(receipts.Detail{Data: content})
	body, _ := json.Marshal(receipts.Receipt{Version: receipts.Version, Chain: id, Seq: 1, Time: at, Kind: receipts.KindDecision, Outcome: "allowed", Actor: payer.ID})
	return Record{Chain: id, Body: body, FirstAttempt: 2, Intent: &intent.Intent{
		ID: id, State: intent.Succeeded, ProposedAt: at, Content: detail,
		Request:  authority.Request{Action: "pay", Resources: []string{to}, Amount: &cents, Unit: "EUR"},
		Progress: intent.Progress{Digest: receipts.Hash(detail), Proposer: payer, Executor: &payer},
	}}
}

func replayOf(active, candidate *bundle.Bundle, since time.Time) *Replay {
	return New(Config{
		Active: active, Candidate: candidate, Since: since, Workers: 2,
		Action: func(_, name string) (*action.Action, error) { return active.Actions[name], nil },
	})
}

func TestEachDecisionMeetsItsOwnTime(t *testing.T) {
	t.Parallel()
	var history []Record
	for _, hour := range []int{9, 22, 25, 34, 60} {
		history = append(history, paid(fmt.Sprint(hour), "acme", 60, monday.Add(time.Duration(hour)*time.Hour)))
	}
	for _, c := range []struct{ terms, rules, blocked string }{
		{", budgets: [{unit: EUR, amount: 100, per: day}]", "", "22 34"},
		{", budgets: [{unit: EUR, amount: 100, per: day, zone: Asia/Tokyo}]", "", "25 34"},
		{", budgets: [{unit: EUR, amount: 100, rolling: 24h}]", "", "22 25"},
		{", budgets: [{count: 4, per: total}]", "", "60"},
		{", expires: 2030-01-08T09:00:00Z", "", "34 60"},
		{"", `deny contains "night" if not time.clock(time.parse_rfc3339_ns(input.now))[0] in {9, 10, 11, 12}`, "22 25"},
	} {
		found, err := replayOf(paying(t, "", ""), paying(t, c.terms, c.rules), time.Time{}).Feed(t.Context(), history)
		var blocked []string
		for _, d := range found.Differences {
			blocked = append(blocked, d.IntentID)
		}
		if got := strings.Join(blocked, " "); got != c.blocked || err != nil {
			t.Errorf("%s%s blocks the payments at hours %q, %v; want %q", c.terms, c.rules, got, err, c.blocked)
		}
	}
}

func TestHorizonIsTheOldestOpenWindow(t *testing.T) {
	t.Parallel()
	r := replayOf(paying(t, "", ""), paying(t, ", budgets: [{count: 1, per: day}]", ""), monday.Add(9*time.Hour))
	if own, delegated := r.Horizon(nil), r.Horizon([]authority.Budget{{Per: authority.Month}}); !own.Equal(monday) || !delegated.Equal(monday.AddDate(0, 0, -6)) {
		t.Errorf("the horizon is %s, and with a monthly budget %s", own, delegated)
	}
}

func TestWhatIsKeptDoesNotGrowWithHistory(t *testing.T) {
	t.Parallel()
	b := paying(t, ", budgets: [{count: 1, per: hour, each: resource}]", "")
	r := replayOf(b, b, monday.AddDate(1, 0, 0))
	var history []Record
	for i := range 2*pruneAfter + 500 {
		history = append(history, paid(fmt.Sprint(i), fmt.Sprint(i), 1, monday.Add(time.Duration(i)*time.Minute)))
	}
	for page := range slices.Chunk(history, 1000) {
		if _, err := r.Feed(t.Context(), page); err != nil {
			t.Fatal(err)
		}
	}
	if meters := len(r.worlds[1].usage); meters == 0 || meters > 1000 || len(r.lives) > 0 {
		t.Errorf("it keeps %d meters and %d intents", meters, len(r.lives))
	}
}

func TestEachBundleSeesItsOwnPrincipals(t *testing.T) {
	t.Parallel()
	const rules = `deny contains "on leave" if "leave" in input.proposer.groups`
	files := paying(t, "", rules).Files
	files["remit.yaml"] = bytes.Replace(files["remit.yaml"], []byte("kind: agent"), []byte("kind: agent, groups: [leave]"), 1)
	candidate, err := bundle.Load(files)
	if err != nil {
		t.Fatal(err)
	}
	found, err := replayOf(paying(t, "", rules), candidate, time.Time{}).Feed(t.Context(), []Record{paid("a", "acme", 1, monday)})
	if err != nil || len(found.Differences) != 1 || found.Differences[0].Candidate.Outcome != Denied {
		t.Errorf("got %+v, %v", found, err)
	}
}

func TestACandidateThatCountsOtherwiseDerivesAgain(t *testing.T) {
	t.Parallel()
	active := paying(t, ", max_amount: {EUR: 100}", "")
	files := maps.Clone(active.Files)
	files["remit.yaml"] = bytes.Replace(files["remit.yaml"], []byte("amount: params.cents"), []byte("amount: params.cents * 2"), 1)
	candidate, err := bundle.Load(files)
	if err != nil {
		t.Fatal(err)
	}
	found, err := replayOf(active, candidate, time.Time{}).Feed(t.Context(), []Record{paid("a", "acme", 50, monday), paid("b", "acme", 51, monday)})
	if err != nil || len(found.Differences) != 1 || *found.Differences[0].Candidate.Amount != 102 {
		t.Errorf("got %+v, %v", found, err)
	}
}
