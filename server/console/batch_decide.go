package console

import (
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// approveAll approves every member that waits for this person.
func (c *console) approveAll(v *visit) (string, error) {
	if len(ticksIn(v.PostForm)) > 0 {
		return "", invalid("this form approves every member, so it cannot leave any out")
	}
	return c.approveBatch(v, nil)
}

// approveRest has an address of its own, so that a form which has lost its ticks cannot approve everything.
func (c *console) approveRest(v *visit) (string, error) {
	except := ticksIn(v.PostForm)
	if len(except) == 0 {
		return "", errNoTicks
	}
	return c.approveBatch(v, except)
}

// approveBatch names the digest that the page showed, never the one that is stored now.
func (c *console) approveBatch(v *visit, except []string) (string, error) {
	if err := c.checkNoMoreThanShown(v, except); err != nil {
		return "", err
	}
	note := v.typed("note")
	answer, err := c.intents.ApproveBatch(v.Context(), &remitv1.ApproveBatchRequest{
		BatchId: v.PathValue("id"), Digest: v.PostFormValue("digest"), Except: except, Note: note, Assertion: v.assertion(),
	})
	if status.Code(err) == codes.FailedPrecondition && len(except) > 1 {
		// The ticks were good a moment ago. If somebody has overtaken one since, others may have been rejected.
		return "", status.Error(codes.Unknown, status.Convert(err).Message())
	}
	if err != nil {
		return "", err
	}
	return c.recordedPath(v, batchVerdict{
		Kind: verdictApproval, Approved: answer.GetApproved(), Rejected: answer.GetRejected(), Left: leftCounts(answer.GetLeft()), WithNote: note != "",
	}), nil
}

// checkNoMoreThanShown is needed beside the digest, which does not say which members await approval.
// More can come to await this person while a page is open, as when a budget runs out or a grant is given.
func (c *console) checkNoMoreThanShown(v *visit, except []string) error {
	shown, err := strconv.ParseInt(v.PostFormValue("approves"), 10, 32)
	if err != nil {
		return invalid("the form lacks the number of members that it approves; load the page again")
	}
	now, err := c.reviewBatch(v, &remitv1.ReviewBatchRequest{Except: except, PageSize: 1})
	if err != nil {
		return err
	}
	if n := now.GetApproves().GetCount(); n > int32(shown) {
		return conflict("your approval would now reach %s, and the page showed %d; look again", members(n), shown)
	}
	return nil
}

// batchRejection is the question that comes before a rejection. Once there is nothing to reject, it is the batch's page.
func (c *console) batchRejection(v *visit) (page, error) {
	p, err := c.batch(v)
	if data, ok := p.Data.(batchData); ok && data.MayReject() {
		p.template = "batch_reject"
		p.Title = "Reject"
		p.Source = data.Path("/reject")
	}
	return p, err
}

func (c *console) rejectBatch(v *visit) (string, error) {
	kind := v.PostFormValue("kind")
	if kind != "final" && kind != "revise" {
		return "", errAsk
	}
	note, err := v.required("note", "why, or what should be changed")
	if err != nil {
		return "", err
	}
	answer, err := c.intents.RejectBatch(v.Context(), &remitv1.RejectBatchRequest{
		BatchId: v.PathValue("id"), Digest: v.PostFormValue("digest"), Note: note, Revise: kind == "revise",
	})
	if err != nil {
		return "", err
	}
	if answer.GetRejected() == 0 {
		return "", conflict("its members had been decided already, as you can see below")
	}
	verdict := batchVerdict{Kind: verdictRejection, Rejected: answer.GetRejected(), Left: leftCounts(answer.GetLeft())}
	if kind == "revise" {
		verdict.Kind = verdictRevision
	}
	return c.recordedPath(v, verdict), nil
}

func (c *console) resumeBatch(v *visit) (string, error) {
	resumption := remitv1.Resumption(remitv1.Resumption_value[v.PostFormValue("resumption")])
	if resumption == remitv1.Resumption_RESUMPTION_UNSPECIFIED {
		return "", invalid("say what the batch is to do")
	}
	note, err := v.required("reason", "why")
	if err != nil {
		return "", err
	}
	_, err = c.intents.ResumeBatch(v.Context(), &remitv1.ResumeBatchRequest{BatchId: v.PathValue("id"), Resumption: resumption, Note: note})
	if err != nil {
		return "", err
	}
	return c.recordedPath(v, batchVerdict{Kind: verdictResumption}), nil
}
