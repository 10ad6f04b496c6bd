package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// approveBatch is `remit approve` for a batch. Without --digest, it shows the batch and asks first.
func (s *session) approveBatch(ctx context.Context, seen *client.Batch, except []string, note string, yes bool) error {
	if !s.cmd.Flags().Changed("digest") {
		review, err := s.Review.ReviewBatch(ctx, &remitv1.ReviewBatchRequest{BatchId: seen.GetId(), Except: except, PageSize: maxPageSize})
		if err != nil {
			return err
		}
		s.aside().batchReview(review, except)
		if !yes {
			if err := confirm(ctx, s.cmd, "Approve exactly this?", "--digest with the digest that you have checked, or --yes"); err != nil {
				return err
			}
		}
		seen = review.GetBatch()
	}
	response, err := s.ApproveBatch(ctx, seen, note, except...)
	if err != nil {
		return err
	}
	batch := response.GetBatch()
	s.show(response, func() {
		s.linef("You approved %s, and rejected %d.", counted(int(response.GetApproved()), "member"), response.GetRejected())
		s.left(response.GetLeft(), "Left waiting")
		s.fields(batchRows(batch))
	})
	// Any other end depends on how fast the target is, and is not the approval's to report.
	if batch.GetState() == remitv1.BatchState_BATCH_STATE_NOTHING_DONE {
		return exit{code: exitCode(client.BatchOutcome(batch))}
	}
	return nil
}

// batchReview prints what a person needs to judge a batch, since nobody reads ten thousand members.
func (p *printer) batchReview(review *remitv1.ReviewBatchResponse, except []string) {
	batch := review.GetBatch()
	approves := review.GetApproves()
	rows := append(fullBatchRows(batch), [][]string{
		{"Needs", joined(review.GetAwaiting().GetRequirements(), requirementText)},
		{"Because", approvalReasons(review.GetAwaiting().GetRequirements())},
		{"Deadline", stamp(review.GetAwaiting().GetDeadline())},
		{"You approve", counted(int(approves.GetCount()), "member") + optional(totalsText(approves.GetTotals()), ", %s") + optional(actionsText(approves), ": %s")},
		{"You reject", commas(except)},
	}...)
	for _, impact := range review.GetBudgets() {
		use := impact.GetUse()
		budget := use.GetBudget()
		text := fmt.Sprintf("it takes %s of the %s left under %s", quantity(budget, impact.GetAmount()), quantity(budget, use.GetLeft()), use.GetGrant())
		rows = append(rows, []string{"Budget", text + optional(use.GetSubject(), " for %s")})
	}
	p.fields(rows)
	if batch.GetOrder() == remitv1.Order_ORDER_SEQUENCE {
		p.steps(review)
	}
	p.reviewed("The largest:", "", review.GetLargest(), func(*client.Intent) string { return "" })
	p.unusual(review)
	p.linef("")
	p.left(review.GetLeft(), "Your approval would leave waiting")
	if review.GetApproved() {
		p.linef("Some members have your approval already.")
	}
	if len(except) > 0 && batch.GetOrder() == remitv1.Order_ORDER_SEQUENCE {
		p.linef("Caution: this is a sequence, so leaving a member out stops all of it.")
	}
}

func (p *printer) steps(review *remitv1.ReviewBatchResponse) {
	batch := review.GetBatch()
	p.reviewed("The steps:", "IF A LATER ONE FAILS", batch.GetMembers(), func(m *client.Intent) string {
		switch undo := review.GetUndoActions()[m.GetAction()]; {
		case m.GetBatchIndex() == batch.GetSize()-1:
			return "-"
		case undo == "":
			return "it stands"
		default:
			return "undone with " + undo
		}
	})
	if batch.GetNextPageToken() != "" {
		p.linef("More follow; `remit get %s` lists all.", batch.GetId())
	}
}

func (p *printer) unusual(review *remitv1.ReviewBatchResponse) {
	var members []*client.Intent
	why := map[string][]string{}
	for _, u := range review.GetUnusual() {
		members = append(members, u.GetIntent())
		for _, reason := range u.GetWhy() {
			why[u.GetIntent().GetId()] = append(why[u.GetIntent().GetId()], reason.GetMessage())
		}
	}
	p.reviewed("Unusual:", "WHY", members, func(m *client.Intent) string { return strings.Join(why[m.GetId()], "; ") })
	if more := review.GetMoreUnusual(); more > 0 {
		p.linef("%d more stand out.", more)
	}
}

// reviewed prints some members under a title, with a last column that the caller fills.
func (p *printer) reviewed(title, heading string, members []*client.Intent, remark func(*client.Intent) string) {
	if len(members) == 0 {
		return
	}
	p.linef("")
	p.linef("%s", title)
	list(p, members, "", []string{"MEMBER", "ID", "AMOUNT", "SUMMARY", heading}, func(m *client.Intent) []string {
		return []string{strconv.Itoa(int(m.GetBatchIndex()) + 1), m.GetId(), amountCell(m), summary(m), remark(m)}
	})
}

// left names the members that a person's approval or rejection does not reach.
func (p *printer) left(groups []*remitv1.LeftMembers, lead string) {
	for _, group := range groups {
		names := commas(group.GetIntentIds())
		if more := int(group.GetCount()) - len(group.GetIntentIds()); more > 0 && names != "" {
			names += fmt.Sprintf(" and %d more", more)
		}
		p.linef("%s: %s%s. %s", lead, counted(int(group.GetCount()), "member"), optional(names, " (%s)"), reasonText(group.GetReason()))
	}
}

func actionsText(sum *remitv1.MemberSum) string {
	return joined(slices.Sorted(maps.Keys(sum.GetByAction())), func(action string) string {
		return fmt.Sprintf("%d of %s", sum.GetByAction()[action], action)
	})
}

// rejectBatch is `remit reject` for a batch.
func (s *session) rejectBatch(ctx context.Context, asked *remitv1.RejectRequest) error {
	request := &remitv1.RejectBatchRequest{BatchId: asked.GetIntentId(), Digest: asked.GetDigest(), Note: asked.GetNote(), Revise: asked.GetRevise()}
	response, err := s.Intents.RejectBatch(ctx, request)
	if err != nil {
		return err
	}
	s.show(response, func() {
		s.linef("You rejected %s.", counted(int(response.GetRejected()), "member"))
		s.left(response.GetLeft(), "Left waiting")
		s.fields(batchRows(response.GetBatch()))
	})
	return nil
}
