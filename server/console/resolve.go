package console

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

var escalatedOnly = []remitv1.State{remitv1.State_STATE_ESCALATED}

func (c *console) escalated(v *visit) (page, error) {
	found, err := c.intents.ListIntents(v.Context(), &remitv1.ListIntentsRequest{States: escalatedOnly, PageSize: pageSize, PageToken: v.pageToken()})
	return page{
		template: "escalated", Title: "Escalated", Section: "Escalated", Source: v.here("/escalated"), Every: often,
		Next: v.nextPage("/escalated", found.GetNextPageToken()), Data: found.GetIntents(),
	}, err
}

// trail is what a person can look for in a target's records, beside an intent's fields and amount.
type trail struct {
	// FirstSent and LastSent are when the first and the latest attempt began. They are nil if a restore lost them.
	FirstSent, LastSent *timestamppb.Timestamp
	// CarriesID says that the intent's id is in the call itself. A header with it seldom shows in a target's records.
	CarriesID bool
	// Lookalikes are other intents whose records could be taken for this one's.
	Lookalikes []*remitv1.Intent
}

const (
	// lookalikeWindow is how much earlier or later a lookalike may have been proposed.
	lookalikeWindow = 72 * time.Hour
	maxLookalikes   = 5
)

// mayHaveRecords are the states of an intent that has, or may have, left a record.
var mayHaveRecords = []remitv1.State{
	remitv1.State_STATE_EXECUTING, remitv1.State_STATE_PROCESSING, remitv1.State_STATE_UNKNOWN, remitv1.State_STATE_ESCALATED, remitv1.State_STATE_SUCCEEDED,
}

func (c *console) trail(v *visit, in *remitv1.Intent, steps []step) (t trail, err error) {
	for _, s := range steps {
		if s.Said.Kind != receipts.KindAttempt {
			continue
		}
		if t.FirstSent == nil {
			t.FirstSent = s.GetTime()
		}
		t.LastSent = s.GetTime()
	}
	t.CarriesID = strings.Contains(in.GetCall().GetBody(), in.GetId()) || strings.Contains(in.GetCall().GetOperation(), in.GetId())
	proposed := in.GetProposedAt().AsTime()
	found, err := c.intents.ListIntents(v.Context(), &remitv1.ListIntentsRequest{
		States: mayHaveRecords, Action: in.GetAction(), MinAmount: in.Amount, MaxAmount: in.Amount, Unit: in.GetUnit(),
		Since: timestamppb.New(proposed.Add(-lookalikeWindow)), Until: timestamppb.New(proposed.Add(lookalikeWindow)),
	})
	t.Lookalikes = slices.DeleteFunc(found.GetIntents(), func(other *remitv1.Intent) bool { return !looksAlike(in, other) })
	t.Lookalikes = t.Lookalikes[:min(len(t.Lookalikes), maxLookalikes)]
	return t, err
}

// looksAlike is for two intents of one action and amount. One field in common is enough, since the
// target's records may show only that one.
func looksAlike(in, other *remitv1.Intent) bool {
	sameField := func(name string) bool { return other.GetFields()[name] == in.GetFields()[name] }
	switch {
	case other.GetId() == in.GetId():
		return false
	case len(in.GetFields()) > 0:
		return slices.ContainsFunc(slices.Collect(maps.Keys(in.GetFields())), sameField)
	}
	return slices.Equal(other.GetResources(), in.GetResources())
}

func (c *console) resolve(v *visit) (string, error) {
	attempts, err := strconv.ParseInt(v.PostFormValue("attempts"), 10, 32)
	if err != nil {
		return "", invalid("the form lacks the number of attempts; load the page again")
	}
	outcome := remitv1.Outcome(remitv1.Outcome_value[v.PostFormValue("outcome")])
	if outcome == remitv1.Outcome_OUTCOME_UNSPECIFIED {
		return "", invalid("say whether it happened")
	}
	note, err := v.required("note", "how you know")
	if err != nil {
		return "", err
	}
	_, err = c.intents.Resolve(v.Context(), &remitv1.ResolveRequest{IntentId: v.PathValue("id"), Attempts: int32(attempts), Outcome: outcome, Note: note})
	return decidedPath(v), err
}
