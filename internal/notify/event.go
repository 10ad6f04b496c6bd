package notify

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/ledger"
)

// event reads what a notification is about, as that is now, and gives the team that it belongs to.
func (s *Service) event(ctx context.Context, n ledger.Notification, hook *action.Hook) (event action.Event, team string, err error) {
	event = action.Event{Type: action.EventType(n.State), Timestamp: n.HappenedAt.UTC()}
	data := &event.Data
	page := "/breaks"
	if ids.IsBatch(n.IntentID) {
		*data, team, err = s.describeBatch(ctx, n.IntentID, hook.Team)
		if err != nil {
			return event, "", err
		}
		event.Type = action.BatchEventType
		page = "/batches/" + n.IntentID
	} else if n.IntentID != "" {
		in, err := s.Ledger.Intent(ctx, n.IntentID)
		if err != nil {
			return event, "", err
		}
		*data = describe(&in, s.Authority.Tally(&in).Filled, s.Ledger.Now())
		if len(in.Reasons) > 0 && data.State == n.State {
			data.Message = in.Reasons[0].Message
		}
		team = s.Authority.TeamOfRequest(in.Request)
		page = "/intents/" + n.IntentID
	}
	if n.State == action.BreakState {
		found, err := s.Ledger.Breaks(ctx, true, n.BreakID-1, 1)
		if err != nil || len(found) == 0 {
			return event, "", errors.Join(errors.New("reading the break"), err)
		}
		// A break is a team's only if its intent, should it have one, is that team's too.
		owner := s.Authority.TeamOfName(found[0].Action)
		if found[0].OfInstallation() || n.IntentID != "" && team != owner {
			owner = ""
		}
		team = owner
		data.Action = found[0].Action
		data.Message = found[0].Message
	}
	data.Cause = n.Cause
	data.Reminder = n.Reminder
	if s.PublicURL != "" {
		data.URL = strings.TrimSuffix(s.PublicURL, "/") + page
	}
	return event, team, nil
}

// describe takes the number of each group's seats that are filled.
func describe(in *intent.Intent, filled map[string]int, now time.Time) action.EventData {
	content, _ := pin.Open(in.Content, in.Digest) // an erased one has no summary and no fields
	data := action.EventData{
		IntentID:        in.ID,
		Action:          in.Action,
		State:           strings.ToLower(string(stateAt(in, now))),
		Summary:         content.Summary,
		Fields:          content.Fields,
		Unit:            in.Unit,
		FormattedAmount: in.FormatAmount(),
		Proposer:        in.Proposer.ID,
		Approvals:       seatsOf(in, filled, now),
	}
	if in.Batch != nil {
		data.BatchID = in.Batch.ID
	}
	if in.Amount != nil {
		data.Amount = *in.Amount
	}
	if stateAt(in, now).Waiting() && !in.Deadline.IsZero() {
		data.Deadline = in.Deadline.UTC().Format(time.RFC3339)
	}
	anyOpen := slices.ContainsFunc(data.Approvals, func(s action.Seats) bool { return s.Open > 0 })
	var reasons []string
	for _, seats := range data.Approvals {
		if seats.Open > 0 || !anyOpen {
			data.Groups = append(data.Groups, seats.Group)
		}
		data.StandIns = append(data.StandIns, seats.StandIn)
		reasons = append(reasons, seats.Reason)
	}
	data.StandIns = distinct(data.StandIns)
	data.Groups = distinct(append(data.Groups, data.StandIns...))
	data.Reason = strings.Join(distinct(reasons), "; ")
	return data
}

// stateAt takes an intent that has waited past its deadline for expired, even if that is not recorded yet.
func stateAt(in *intent.Intent, now time.Time) intent.State {
	if in.State.Waiting() && !in.Deadline.IsZero() && !now.Before(in.Deadline) {
		return intent.Expired
	}
	return in.State
}

func seatsOf(in *intent.Intent, filled map[string]int, now time.Time) (list []action.Seats) {
	for _, asked := range in.Needs().Requirements() {
		seats := action.Seats{Group: asked.Group, Count: asked.Count, Reason: asked.Reason}
		if stateAt(in, now) == intent.AwaitingApproval {
			seats.Open = asked.Count - filled[asked.Group]
		}
		if seats.Open > 0 && now.Sub(in.ProposedAt) >= asked.Fallback.After {
			seats.StandIn = asked.Fallback.Group
		}
		list = append(list, seats)
	}
	return list
}

// distinct sorts the texts, and leaves out repeats and the empty one.
func distinct(texts []string) []string {
	slices.Sort(texts)
	return slices.DeleteFunc(slices.Compact(texts), func(text string) bool { return text == "" })
}
