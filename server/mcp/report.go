package mcp

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// report is what a tool returns. Next holds only Remit's own words; what others wrote stays in the other fields.
type report struct {
	Next        string   `json:"next"`
	State       string   `json:"state,omitempty"`
	IntentID    string   `json:"intent_id,omitempty"`
	Summary     string   `json:"summary,omitempty"`
	Amount      string   `json:"formatted_amount,omitempty"`
	Reasons     []reason `json:"reasons,omitempty"`
	URL         string   `json:"url,omitempty"`
	DuplicateOf string   `json:"duplicate_of,omitempty"`
	// UndoneBy and DuplicateOfUndoneBy name the undo of this intent, and of the one that it duplicates.
	UndoneBy            string `json:"undone_by,omitempty"`
	DuplicateOfUndoneBy string `json:"duplicate_of_undone_by,omitempty"`
	// MemberOf is the batch that an intent belongs to.
	MemberOf   string          `json:"member_of,omitempty"`
	Joined     bool            `json:"joined,omitempty"`
	Result     *structpb.Value `json:"result,omitempty"`
	TargetSaid string          `json:"target_said,omitempty"`
	Undoable   []undoable      `json:"undoable,omitempty"`
	batchReport
	runReport

	isError bool
	// toolResult, if set, is the tool's own result, which then takes the report's place.
	toolResult string
}

type reason struct {
	Code    string `json:"code,omitempty"`
	Message string `json:"message"`
}

const (
	follow   = " Do not repeat this call or reword it. Call remit_wait with this intent_id."
	notKnown = "Outcome not known yet: it may have happened." + follow
	tryAnew  = " It did not happen and never will. Only if it is still wanted, ask again"
)

var advice = map[remitv1.State]string{
	remitv1.State_STATE_SUCCEEDED:         "Done: it happened. Do not repeat it.",
	remitv1.State_STATE_AWAITING_APPROVAL: "Not done yet: it is waiting for approval by people. Tell the user so." + follow,
	remitv1.State_STATE_APPROVED:          "Not done yet: it is approved and waits to be carried out." + follow,
	remitv1.State_STATE_PROCESSING:        "Not done yet: the target has it and is still working." + follow,
	remitv1.State_STATE_ESCALATED:         "Outcome not known yet: it may have happened, and a person has to find out. Tell the user so." + follow,
	remitv1.State_STATE_DENIED:            "Denied, and nothing was done. Tell the user the reasons, and do not look for a way round them.",
	remitv1.State_STATE_REJECTED:          "An approver said no, and nothing was done. Tell the user, and do not ask again.",
	remitv1.State_STATE_CANCELLED:         "It was cancelled, and nothing was done. Do not ask again unless the user says so.",
	remitv1.State_STATE_DUPLICATE:         "This call did nothing, because an earlier intent covers the same work. Do not repeat it. Call remit_wait with duplicate_of as the intent_id.",
}

// keyAdvice is what follows "ask again": always, or only if the caller may have left the key out.
type keyAdvice struct{ always, ifGiven string }

var underNewKey = keyAdvice{always: " under a new idempotency key", ifGiven: ", under a new idempotency key if you gave one"}

func reportOn(in *remitv1.Intent) report { return reportWith(in, underNewKey) }

// reportWith marks only a final state as an error, because clients prompt a model to retry after one.
func reportWith(in *remitv1.Intent, key keyAdvice) report {
	r := report{
		Next: cmp.Or(advice[in.GetState()], notKnown), State: stateName(in.GetState()), Reasons: reasonsOf(in.GetReasons()),
		UndoneBy: in.GetUndoneBy(), DuplicateOfUndoneBy: in.GetDuplicateOfUndoneBy(), MemberOf: in.GetBatchId(),
		IntentID: in.GetId(), Summary: in.GetSummary(), URL: in.GetUrl(), DuplicateOf: in.GetDuplicateOf(), Result: in.GetResult(),
		Amount:     client.FormatAmount(in.Amount, in.GetUnit(), in.Decimals),
		TargetSaid: in.GetTargetSaid(), toolResult: in.GetToolResult(),
		isError: client.Final(in) && client.Outcome(in) != nil,
	}
	switch in.GetState() {
	case remitv1.State_STATE_AWAITING_APPROVAL:
		r.Next += approversUse(in.GetId(), r.URL)
	case remitv1.State_STATE_FAILED:
		r.Next = "It failed." + tryAnew + key.always + "."
	case remitv1.State_STATE_EXPIRED:
		r.Next = "Its deadline passed." + tryAnew + key.always + "."
	}
	if client.AsksRevision(in) {
		r.Next = "An approver asks for changes, and nothing was done. Make the changes that the reason gives, and ask again" + key.always + "."
	}
	if miscited(in) {
		r.Next = "Denied, and nothing was done, because the evidence does not bear this call out. If the reasons show a mistake of yours, " +
			"correct it and ask again" + key.ifGiven + ". Otherwise tell the user, and do not look for a way round them."
	}
	if r.UndoneBy != "" {
		r.Next = "It happened, and has since been undone by the intent under undone_by, so its effect no longer stands. Do not repeat it unless the user says so."
		r.toolResult = "" // the tool's own answer would pass for an effect that stands
	}
	if r.DuplicateOfUndoneBy != "" {
		r.Next = "This call did nothing, because an earlier intent covers the same work. That one has been undone, so the effect does not stand, " +
			"and this action cannot do the same work again. Tell the user, and do not look for a way round it."
	}
	return r
}

func stateName(state remitv1.State) string { return strings.TrimPrefix(state.String(), "STATE_") }

func reasonsOf(given []*remitv1.Reason) (reasons []reason) {
	for _, why := range given {
		reasons = append(reasons, reason{Code: why.GetCode(), Message: why.GetMessage()})
	}
	return reasons
}

func approversUse(id, url string) string {
	text := fmt.Sprintf(" Approvers use `remit approve %s`", id)
	if url != "" {
		text += " or " + url
	}
	return text
}

// reportOn also knows what to say of a read whose reply is gone, and of a task's effect that came to nothing.
func (t tool) reportOn(in *remitv1.Intent) report {
	key := underNewKey
	if t.doesTask {
		// Under a new key the run would never hear of the effect, and would have it done twice.
		key = keyAdvice{}
	}
	r := reportWith(in, key)
	if t.action.GetReadOnly() && in.GetState() == remitv1.State_STATE_SUCCEEDED && r.Result == nil && r.toolResult == "" {
		r.Next = "It was read, but what it read is no longer kept. To read it again, call the tool again with no idempotency key."
	}
	if t.doesTask && r.isError {
		r.Next += " If this was a task's effect, never make up a key, whatever the reasons say: " +
			"the run records this try, and any further one comes with its own key when you claim the task again."
	}
	return r
}

func (r report) joined(keyName string) report {
	r.Joined = true
	r.Next = fmt.Sprintf("You asked for exactly this before, so nothing new was started; only a new %s makes a second one. About that earlier call: %s", keyName, r.Next)
	return r
}

func failed(next string, err error) report {
	failure := client.AsCallError(err)
	return report{Next: next, Reasons: []reason{{Code: failure.Reason, Message: failure.Message}}, isError: true}
}

func notStarted(err error) report {
	return failed("This call started nothing. The reasons say why. It tells you nothing about any earlier call.", err)
}

func notFollowed(err error) report {
	return failed("The intent could not be read, which says nothing about its outcome. Do not repeat the call that made it.", err)
}

func inDoubt(err error, keyName, key string) report {
	return failed(fmt.Sprintf("Outcome not known: the call may have reached Remit. Find out by sending the same arguments with %s %q. Never use another key.", keyName, key), err)
}
