package console

import (
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

var escalatedOnly = []remitv1.State{remitv1.State_STATE_ESCALATED}

func (c *console) escalated(v *visit) (page, error) {
	found, err := c.intents.ListIntents(v.Context(), &remitv1.ListIntentsRequest{
		States: escalatedOnly, Action: actionsOf(v.team(), ""), PageSize: pageSize, PageToken: v.pageToken(),
	})
	return page{
		template: "escalated", Title: "Escalated", Section: "Escalated", Source: v.here("/escalated"), Every: often,
		Next: v.nextPage("/escalated", found.GetNextPageToken()), Teams: v.teamChoices(v.overseenTeams()), Data: found.GetIntents(),
	}, err
}

// AttemptTimes are when the attempts began, oldest first. A restore may have lost them.
func (d intentData) AttemptTimes() (times []*timestamppb.Timestamp) {
	for _, s := range d.Steps {
		if s.Said.Kind == receipts.KindAttempt {
			times = append(times, s.GetTime())
		}
	}
	return times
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
