package action

import (
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/policy"
)

// The causes of a notification. All but the first tell again of a wait for approval.
const (
	CauseFirst      = "first"
	CauseReminder   = "reminder"
	CauseFallback   = "fallback"
	CauseSeatOpened = "seat_opened"
)

// Event is what a hook tells. Every field is always there, so that an expression need not guard it.
type Event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      EventData `json:"data"`
}

// EventData describes the intent as it is when the event is delivered, which may be long after it happened.
type EventData struct {
	IntentID        string            `json:"intent_id"`
	Action          string            `json:"action"`
	State           string            `json:"state"`
	Summary         string            `json:"summary"`
	Fields          map[string]string `json:"fields"`
	Amount          int64             `json:"amount"`
	Unit            string            `json:"unit"`
	FormattedAmount string            `json:"formatted_amount"`
	Proposer        string            `json:"proposer"`
	// Groups are those that are asked. While seats are open, they are those whose members could fill one,
	// which includes StandIns.
	Groups    []string `json:"groups"`
	StandIns  []string `json:"stand_ins"`
	Approvals []Seats  `json:"approvals"`
	Reason    string   `json:"reason"`
	Deadline  string   `json:"deadline"`
	Cause     string   `json:"cause"`
	Reminder  int      `json:"reminder"`
	Message   string   `json:"message"`
	URL       string   `json:"url"`
	// BatchID is that of a member's batch, or of the batch that the event is about. Members then counts
	// those of its members that await approval.
	BatchID string `json:"batch_id"`
	Members int    `json:"members"`
	// Team is nil in a bundle without teams, and empty for what is not one team's.
	Team *string `json:"team,omitempty"`
}

// Seats is what an intent asks of one group.
type Seats struct {
	Group string `json:"group"`
	Count int    `json:"count"`
	// Open is zero, and StandIn empty, unless the intent awaits approval.
	Open    int    `json:"open"`
	StandIn string `json:"stand_in"`
	Reason  string `json:"reason"`
}

// BatchEventType is that of the one event which stands for a batch's members that await approval.
const BatchEventType = "batch." + AwaitingState

// EventType is the type of the events of one of a hook's states.
func EventType(state string) string {
	if state == BreakState {
		return "break.opened"
	}
	return "intent." + state
}

// Subjects are what a bundle's events can be about, which is how a slip in a hook's expression is found.
type Subjects struct {
	Actions map[string]*Action
	// Groups is nil if there may be groups that the bundle does not list.
	Groups []string
	// Team is that of the hook. MoreActions says that it also hears of actions that are not listed: the teams'.
	Team        string
	MoreActions bool
}

func (s Subjects) actionShape() *policy.Shape {
	if s.MoreActions {
		return textShape
	}
	return choiceShape(append(slices.Sorted(maps.Keys(s.Actions)), authority.ApplyBundle, authority.CreateToken, "")...)
}

func (s Subjects) blankFields() map[string]string {
	fields := map[string]string{}
	for _, a := range s.Actions {
		for name := range a.Spec.Fields {
			fields[name] = ""
		}
	}
	return fields
}

func (s Subjects) eventShape(states []string) *policy.Shape {
	fields := scope{}
	for name := range s.blankFields() {
		fields[name] = textShape
	}
	var types []string
	for _, state := range states {
		types = append(types, EventType(state))
		if state == AwaitingState {
			types = append(types, BatchEventType)
		}
	}
	intentStates := slices.DeleteFunc(slices.Clone(hookStates), func(state string) bool { return state == BreakState })
	seats := objectShape(scope{"group": textShape, "count": numberShape, "open": numberShape, "stand_in": textShape, "reason": textShape})
	data := scope{
		"intent_id":        textShape,
		"action":           s.actionShape(),
		"state":            choiceShape(append(intentStates, "executing", "")...),
		"summary":          textShape,
		"fields":           objectShape(fields),
		"amount":           numberShape,
		"unit":             s.unitShape(),
		"formatted_amount": textShape,
		"proposer":         textShape,
		"groups":           textsShape,
		"stand_ins":        textsShape,
		"approvals":        {Kind: policy.KindArray, Items: seats},
		"reason":           textShape,
		"deadline":         textShape,
		"cause":            choiceShape(CauseFirst, CauseReminder, CauseFallback, CauseSeatOpened),
		"reminder":         numberShape,
		"message":          textShape,
		"url":              textShape,
		"batch_id":         textShape,
		"members":          numberShape,
	}
	if s.Team != "" || s.MoreActions {
		data["team"] = textShape
	}
	return objectShape(scope{"type": choiceShape(types...), "timestamp": textShape, "data": objectShape(data)})
}

func (s Subjects) unitShape() *policy.Shape {
	if s.MoreActions {
		return textShape
	}
	units := map[string]bool{"": true}
	for _, a := range s.Actions {
		if a.DerivesUnit {
			return textShape
		}
		units[a.Unit] = true
	}
	return choiceShape(slices.Sorted(maps.Keys(units))...)
}

func choiceShape(choices ...string) *policy.Shape {
	return &policy.Shape{Kind: policy.KindString, Choices: choices}
}
