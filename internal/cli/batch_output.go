package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// noEffectStates are the final states but SUCCEEDED.
var noEffectStates = []remitv1.State{
	remitv1.State_STATE_DENIED, remitv1.State_STATE_REJECTED, remitv1.State_STATE_CANCELLED,
	remitv1.State_STATE_EXPIRED, remitv1.State_STATE_DUPLICATE, remitv1.State_STATE_FAILED,
}

const maxListedMembers = 200

// concludeBatch prints a batch, if there is one, and ends the command with the outcome's exit code.
// lines is nil if the batch did not come from a file.
func (s *session) concludeBatch(ctx context.Context, batch *client.Batch, lines []int, outcome error) error {
	if batch == nil {
		return outcome
	}
	s.readOtherMembers(ctx, batch)
	s.showWithLines(batch, lines, func() {
		s.fields(batchRows(batch))
		listed := worthListing(batch)
		s.members(listed[:min(len(listed), maxListedMembers)], lines)
		if more := len(listed) - maxListedMembers; more > 0 {
			s.linef("And %d more; `remit get %s` lists all.", more, batch.GetId())
		}
	})
	if _, told := outcome.(*client.BatchError); told { //nolint:errorlint // one that is wrapped has more to say
		return exit{code: exitCode(outcome)}
	}
	return outcome
}

// readOtherMembers completes the first page. It does not fail, since the batch's outcome is known all the same.
func (s *session) readOtherMembers(ctx context.Context, batch *client.Batch) {
	if batch.GetNextPageToken() == "" {
		return
	}
	whole, err := s.GetBatch(ctx, batch.GetId())
	if err != nil {
		s.aside().linef("Only the first %d members could be read; `remit get %s` lists all: %v", len(batch.GetMembers()), batch.GetId(), err)
		return
	}
	batch.Members = whole.GetMembers()
	batch.NextPageToken = ""
}

// showWithLines is show, with the file's line for each member as one more field of the JSON.
func (p *printer) showWithLines(message proto.Message, lines []int, text func()) {
	if !p.json || lines == nil {
		p.show(message, text)
		return
	}
	encoded, err := toJSON(message)
	fields := map[string]json.RawMessage{}
	p.err = cmp.Or(p.err, err, json.Unmarshal([]byte(encoded), &fields))
	fields["lines"], _ = json.Marshal(lines) // numbers always encode
	p.show(fields, text)
}

// batchRows say where a batch stands.
func batchRows(b *client.Batch) [][]string {
	rows := [][]string{{"Batch", b.GetId()}, {"State", batchStateName(b)}}
	for _, reason := range b.GetReasons() {
		rows = append(rows, []string{"Reason", reasonText(reason)})
	}
	total := totalsText(b.GetTotals())
	if client.CountMembers(b, noEffectStates...) > 0 {
		total = optional(total, "%s was asked for") // it must not pass for what was paid
	}
	return append(rows, [][]string{
		{"Members", countsText(b)},
		{"Total", total},
		{"Order", orderText(b)},
		{"Undoing with", b.GetUndoId()},
		{"Link", b.GetUrl()},
	}...)
}

// fullBatchRows add who asked for it, and the digest that an approval names.
func fullBatchRows(b *client.Batch) [][]string {
	erased := ""
	if b.GetErased() {
		erased = "its note"
	}
	return append(batchRows(b), [][]string{
		{"Proposer", b.GetProposer()},
		{"Executor", b.GetExecutor()},
		{"Note", optional(b.GetNote(), "%q (the proposer's words, not checked)")},
		{"Proposed", stamp(b.GetProposedAt())},
		{"Erased", erased},
		{"Digest", b.GetDigest()},
	}...)
}

func batchStateName(b *client.Batch) string {
	return strings.TrimPrefix(b.GetState().String(), "BATCH_STATE_")
}

func countsText(b *client.Batch) string {
	counts := joined(b.GetCounts(), func(c *remitv1.StateCount) string { return fmt.Sprintf("%d %s", c.GetCount(), stateName(c.GetState())) })
	text := fmt.Sprintf("%d%s%s", b.GetSize(), optional(counts, ": %s"), undoneCount(b))
	if b.GetHidden() > 0 {
		text += fmt.Sprintf("; you may not see %d, which the counts and totals leave out", b.GetHidden())
	}
	return text
}

func undoneCount(b *client.Batch) string {
	if b.GetUndone() == 0 {
		return ""
	}
	return fmt.Sprintf("; %d undone", b.GetUndone())
}

func totalsText(totals []*remitv1.BatchTotal) string {
	texts := make([]string, len(totals))
	for i, total := range totals {
		texts[i] = client.FormatAmount(&total.Amount, total.GetUnit(), total.Decimals)
	}
	return strings.Join(texts, " + ")
}

func orderText(b *client.Batch) string {
	switch {
	case b.GetOrder() != remitv1.Order_ORDER_SEQUENCE:
		return ""
	case b.GetOnFailure() == remitv1.OnFailure_ON_FAILURE_UNDO:
		return "one after the other, and undone if one fails"
	}
	return "one after the other, and stopped if one fails"
}

// worthListing leaves out the members of which the counts say enough: those that succeeded or only wait.
// A sequence that is not DONE is listed whole, since its reader needs to see which steps stand.
func worthListing(b *client.Batch) []*client.Intent {
	if b.GetOrder() == remitv1.Order_ORDER_SEQUENCE && b.GetState() != remitv1.BatchState_BATCH_STATE_DONE {
		return b.GetMembers()
	}
	ordinary := []remitv1.State{remitv1.State_STATE_SUCCEEDED, remitv1.State_STATE_AWAITING_APPROVAL, remitv1.State_STATE_APPROVED}
	return slices.DeleteFunc(slices.Clone(b.GetMembers()), func(m *client.Intent) bool {
		return slices.Contains(ordinary, m.GetState()) && m.GetUndoneBy() == ""
	})
}

// members prints a table of members, each under its line in the file or, with no lines, its number in the batch.
func (p *printer) members(members []*client.Intent, lines []int) {
	if len(members) == 0 {
		return
	}
	place := "MEMBER"
	if lines != nil {
		place = "LINE"
	}
	p.linef("")
	list(p, members, "", []string{place, "ID", "STATE", "SUMMARY", "WHY"}, func(m *client.Intent) []string {
		index := int(m.GetBatchIndex())
		number := index + 1
		if index < len(lines) {
			number = lines[index]
		}
		return []string{strconv.Itoa(number), cmp.Or(m.GetId(), "-"), stateName(m.GetState()), summary(m), memberRemark(m)}
	})
}

// memberRemark is silent about a member that waits, since the batch's own reason says why.
func memberRemark(m *client.Intent) string {
	if m.GetState() == remitv1.State_STATE_AWAITING_APPROVAL {
		return ""
	}
	var remarks []string
	for _, reason := range m.GetReasons() {
		if reason.GetCode() != "WAITS_FOR_BATCH" {
			remarks = append(remarks, reason.GetMessage())
		}
	}
	remarks = append(remarks, optional(m.GetTargetSaid(), "the target said %q"), optional(m.GetUndoneBy(), "undone by %s"))
	return strings.Join(slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" }), "; ")
}

// getBatch is `remit get` for a batch.
func (s *session) getBatch(ctx context.Context, id string) error {
	batch, err := s.GetBatch(ctx, id)
	if err != nil {
		return err
	}
	s.show(batch, func() {
		s.fields(fullBatchRows(batch))
		s.members(batch.GetMembers(), nil)
	})
	return nil
}
