package batch_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// sequenceOf has a member of 100 EUR for each team that is given.
func sequenceOf(teams ...string) (b batch.Batch, members []*intent.Intent) {
	b = batch.Batch{ID: "b", BatchTerms: receipts.BatchTerms{Order: receipts.OrderSequence, OnFailure: receipts.OnFailureUndo}}
	var drafts []batch.Draft
	for _, team := range teams {
		m := &intent.Intent{ID: "in_" + team, Request: authority.Request{Action: team + ".pay", Amount: new(int64(100)), Unit: "EUR"}}
		members = append(members, m)
		drafts = append(drafts, batch.Draft{Intent: m, Team: team})
	}
	must(0, batch.Enlist(&b, drafts))
	return b, members
}

func TestOnlyABatchThatMixesTeamsStatesItsParts(t *testing.T) {
	const terms = `{"order":"sequence","on_failure":"undo","size":2,"totals":{"EUR":200}`
	const part = `{"size":1,"totals":{"EUR":100}}`
	for second, want := range map[string]string{
		"billing": terms + `}`,
		"":        terms + `,"teams":{"":` + part + `,"billing":` + part + `}}`,
	} {
		b, _ := sequenceOf("billing", second)
		if got := string(must(json.Marshal(b.BatchTerms))); got != want {
			t.Errorf("got %s; want %s", got, want)
		}
	}
}

func TestTheBreakOfAMixedBatchNamesNoOtherTeamsMember(t *testing.T) {
	b, members := sequenceOf("payroll", "billing", "billing")
	b.State = batch.Undoing
	b.ToUndo = 2
	view := batch.View{Current: members[1], UndoRefused: &batch.UndoRefusal{Code: "NO_GRANT", ForGood: true}, Census: &batch.Census{}}
	for i, state := range []intent.State{intent.Succeeded, intent.Succeeded, intent.Failed} {
		members[i].State = state
		view.Census.Add(&b, members[i])
	}
	c := batch.Begin(b, b.UpdatedAt)
	c.Advance(view)
	if message := c.Break.Message; strings.Contains(message, "payroll") || !strings.Contains(message, "in_billing") {
		t.Errorf("the break says: %s", message)
	}
	if message := c.Batch.Reasons[0].Message; !strings.Contains(message, "in_payroll") {
		t.Errorf("the batch says: %s", message)
	}
}
