package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/durations"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// conclude prints an intent, if there is one, and ends the command with the outcome's exit code.
func (p *printer) conclude(intent *client.Intent, outcome error) error {
	if intent == nil {
		return outcome
	}
	p.show(intent, func() { p.brief(intent) })
	if _, told := outcome.(*client.IntentError); told { //nolint:errorlint // one that is wrapped has more to say
		return exit{code: exitCode(outcome)}
	}
	return outcome
}

// decided is the outcome of a proposal that is not being executed, for which approved is success.
func decided(intent *client.Intent) error {
	if intent.GetState() == remitv1.State_STATE_APPROVED {
		return nil
	}
	return client.Outcome(intent)
}

// brief prints where an intent stands.
func (p *printer) brief(in *client.Intent) {
	p.fields(append(standing(in), []string{"Result", valueText(in.GetResult())}))
}

// full prints all that a person needs to judge an intent.
func (p *printer) full(in *client.Intent) {
	call := in.GetCall()
	attempts := ""
	erased := ""
	if in.GetAttempts() > 0 {
		attempts = fmt.Sprint(in.GetAttempts())
	}
	if in.GetErased() {
		erased = "its params, note, summary, call, facts and result"
	}
	p.fields(slices.Concat(standing(in), [][]string{
		{"Action", in.GetAction()},
	}, fieldRows(in), paramRows(in), [][]string{
		{"Resources", commas(in.GetResources())},
		{"Amount", client.FormatAmount(in.Amount, in.GetUnit(), in.Decimals)},
		{"Purpose", in.GetPurpose()},
		{"Proposer", in.GetProposer()},
		{"Executor", in.GetExecutor()},
		{"Note", optional(in.GetNote(), "%q (the proposer's words, not checked)")},
		{"Facts", valueText(in.GetFacts())},
		{"Target", call.GetTarget() + optional(call.GetAddress(), " at %s")},
	}, callRows(call), [][]string{
		{"Attempts", attempts},
		{"Result", valueText(in.GetResult())},
		{"Proposed", stamp(in.GetProposedAt())},
		{"Deadline", stamp(in.GetDeadline())},
		{"Erased", erased},
		{"Digest", in.GetDigest()},
	}, evidenceRows(in.GetEvidence())))
}

func fieldRows(in *client.Intent) (rows [][]string) {
	for _, name := range slices.Sorted(maps.Keys(in.GetFields())) {
		rows = append(rows, []string{"Field", name + ": " + in.GetFields()[name]})
	}
	return rows
}

// callRows gives each line of the operation a row, so that no header hides at the end of a long one.
func callRows(call *remitv1.Call) (rows [][]string) {
	for line := range strings.SplitSeq(call.GetOperation(), "\n") {
		rows = append(rows, []string{"Call", line})
	}
	return append(rows, []string{"Body", call.GetBody()})
}

// paramRows gives the plan of a change of bundle a line at a time. No bundle can declare that action.
func paramRows(in *client.Intent) [][]string {
	if in.GetAction() != authority.ApplyBundle || in.GetErased() {
		return [][]string{{"Params", valueText(structpb.NewStructValue(in.GetParams()))}}
	}
	params := in.GetParams().GetFields()
	var rows [][]string
	for _, line := range params["plan"].GetListValue().GetValues() {
		rows = append(rows, []string{"Plan", line.GetStringValue()})
	}
	return append(rows, []string{"Files", diffCommand(params)})
}

// diffCommand shows just what approving a change would do. A change of one part outlasts the changes of
// others, which its candidate would seem to undo if it were compared with the bundle that is active by then.
func diffCommand(params map[string]*structpb.Value) string {
	command := "remit bundle diff " + params["candidate"].GetStringValue()
	team, onePart := params["team"]
	if !onePart {
		return command
	}
	return command + " --base " + params["active"].GetStringValue() + optional(team.GetStringValue(), " --team %s")
}

func standing(in *client.Intent) [][]string {
	rows := [][]string{{"Intent", in.GetId()}, {"State", stateName(in.GetState())}, {"Summary", in.GetSummary()}}
	for _, reason := range in.GetReasons() {
		rows = append(rows, []string{"Reason", reasonText(reason)})
	}
	return append(rows, [][]string{
		{"Target said", optional(in.GetTargetSaid(), "%q")},
		{"Duplicate of", in.GetDuplicateOf() + optional(in.GetDuplicateOfUndoneBy(), ", which was undone by %s")},
		{"Undone by", in.GetUndoneBy()},
		{"Undoes", in.GetCompensates()},
		{"Batch", membership(in)},
		{"Needs", joined(in.GetRequirements(), requirementText)},
		{"Because", approvalReasons(in.GetRequirements())},
		{"Approved by", joined(in.GetApprovals(), approvalText)},
		{"Link", in.GetUrl()},
	}...)
}

func membership(in *client.Intent) string {
	if in.GetBatchId() == "" {
		return ""
	}
	return fmt.Sprintf("%s, member %d", in.GetBatchId(), in.GetBatchIndex()+1)
}

// fields prints a label and a value on each line, and leaves out those with no value.
func (p *printer) fields(rows [][]string) {
	p.table(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}

func reasonText(r *remitv1.Reason) string { return r.GetCode() + ": " + r.GetMessage() }

func requirementText(r *remitv1.Requirement) string {
	text := fmt.Sprintf("%d of %s", r.GetCount(), r.GetGroup())
	if r.GetSigned() {
		text += ", signed"
	}
	if fallback := r.GetFallback(); fallback != nil {
		text += fmt.Sprintf(" (or of %s, after %s)", fallback.GetGroup(), durations.Format(fallback.GetAfter().AsDuration()))
	}
	return text
}

func approvalReasons(requirements []*remitv1.Requirement) string {
	var reasons []string
	for _, r := range requirements {
		if r.GetReason() != "" && !slices.Contains(reasons, r.GetReason()) {
			reasons = append(reasons, r.GetReason())
		}
	}
	return strings.Join(reasons, "; ")
}

func approvalText(a *remitv1.Approval) string {
	return a.GetApprover() + optional(a.GetPasskey(), " (signed with %s)") + optional(a.GetVoid().GetMessage(), " (does not count: %s)")
}

func valueText(value *structpb.Value) string {
	text, _ := toJSON(value) // only an absent value fails
	if text == "{}" || text == "null" {
		return ""
	}
	return text
}
