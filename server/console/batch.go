package console

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// batchData is what every page about one batch has.
type batchData struct {
	*remitv1.ReviewBatchResponse
	// View is the inbox's query, which the forms pass on.
	View string
	// Approver and MayResume only decide what is said and offered.
	Approver, MayResume bool
	// Recorded is set just after a decision.
	Recorded *batchRecorded
	// LaterPage says that the members shown are not the first.
	LaterPage bool
}

func batchPath(v *visit) string { return "/batches/" + url.PathEscape(v.PathValue("id")) }

func (c *console) reviewBatch(v *visit, request *remitv1.ReviewBatchRequest) (batchData, error) {
	request.BatchId = v.PathValue("id")
	review, err := c.review.ReviewBatch(v.Context(), request)
	return batchData{
		ReviewBatchResponse: review, View: inboxView(v), LaterPage: request.GetPageToken() != "",
		Approver: v.holds("approve"), MayResume: v.holds("resolve") || v.administersAll(),
	}, err
}

func (c *console) batch(v *visit) (page, error) {
	data, err := c.reviewBatch(v, &remitv1.ReviewBatchRequest{PageSize: pageSize, PageToken: v.pageToken()})
	if err != nil {
		return page{}, err
	}
	data.Recorded = c.batchRecorded(v)
	b := data.GetBatch()
	return page{
		template: "batch", Title: "Batch: " + words(batchStateName(b.GetState())), Data: data,
		Source: data.PagePath(v.pageToken()), Every: batchRefresh(b.GetSize()),
	}, nil
}

// batchRefresh grows with the batch, since a review reads every member. The largest is read twice a minute.
func batchRefresh(size int32) time.Duration {
	const perMember = 3 * time.Millisecond
	return max(often, time.Duration(size)*perMember)
}

// orBatch leads a search for a batch's id to that batch.
func orBatch(search http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f := filter{query: r.URL.Query()}
		for _, text := range []string{f.text("q"), f.text("id")} {
			if ids.IsBatch(text) {
				http.Redirect(w, r, "/batches/"+text, http.StatusSeeOther)
				return
			}
		}
		search.ServeHTTP(w, r)
	}
}

// Path is the address of the batch's page, or of one of its forms.
func (d batchData) Path(form string) string {
	return "/batches/" + d.GetBatch().GetId() + form + d.View
}

// PagePath is the address of the batch's page with other members on it.
func (d batchData) PagePath(token string) string {
	if token == "" {
		return d.Path("")
	}
	return "/batches/" + d.GetBatch().GetId() + "?page=" + url.QueryEscape(token) + strings.Replace(d.View, "?", "&", 1)
}

// Sequence reports whether the members are steps, of which each waits for the one before.
func (d batchData) Sequence() bool { return isSequence(d.GetBatch().GetOrder()) }

// Undoes reports whether the steps that succeeded are undone if a later one fails.
func (d batchData) Undoes() bool {
	return d.GetBatch().GetOnFailure() == remitv1.OnFailure_ON_FAILURE_UNDO
}

// Awaits reports whether the batch waits for people.
func (d batchData) Awaits() bool {
	return d.GetBatch().GetState() == remitv1.BatchState_BATCH_STATE_AWAITING_APPROVAL
}

// Ended reports whether the batch is in a final state.
func (d batchData) Ended() bool {
	return slices.Contains([]string{"DONE", "UNDONE", "PARTIAL", "NOTHING_DONE"}, batchStateName(d.GetBatch().GetState()))
}

// MayReject is also true of an approver who has approved already, or whose seats others have taken.
func (d batchData) MayReject() bool {
	seatsTaken := slices.ContainsFunc(d.GetLeft(), func(l *remitv1.LeftMembers) bool { return l.GetReason().GetCode() == string(authority.NoSeat) })
	return d.Awaits() && (d.GetApproves() != nil || d.GetApproved() || seatsTaken)
}

// MayLeaveOut is false of a sequence, which one rejection would stop altogether.
func (d batchData) MayLeaveOut() bool { return d.GetApproves() != nil && !d.Sequence() }

// NotAwaiting counts the members in sight that await no approval.
func (d batchData) NotAwaiting() (n int32) {
	for _, c := range d.GetBatch().GetCounts() {
		if c.GetState() != remitv1.State_STATE_AWAITING_APPROVAL {
			n += c.GetCount()
		}
	}
	return n
}

// IsLast reports whether no step follows this one.
func (d batchData) IsLast(step *remitv1.Intent) bool {
	return step.GetBatchIndex() == d.GetBatch().GetSize()-1
}

// ShowsLargest is false where the list of all members is as short as that of the largest.
func (d batchData) ShowsLargest() bool {
	const fewMembers = 5
	return len(d.GetLargest()) > 0 && d.GetBatch().GetSize() > fewMembers
}

// Bars are what the members that have not been sent would take from budgets.
func (d batchData) Bars() []bar { return impactBars(d.GetBudgets()) }

func isSequence(order remitv1.Order) bool { return order == remitv1.Order_ORDER_SEQUENCE }

func batchStateName(s remitv1.BatchState) string {
	return strings.TrimPrefix(s.String(), "BATCH_STATE_")
}

// place is a member's number as people count, and as Remit's messages do.
func place(member *remitv1.Intent) int32 { return member.GetBatchIndex() + 1 }

// members writes a number of members.
func members(n int32) string {
	if n == 1 {
		return "1 member"
	}
	return count(n) + " members"
}

func count(n int32) string { return number(int64(n)) }

// totals writes one amount for each unit.
func totals(list []*remitv1.BatchTotal) (amounts []string) {
	for _, total := range list {
		amounts = append(amounts, client.FormatAmount(&total.Amount, total.GetUnit(), total.Decimals))
	}
	return amounts
}

// actionCounts writes how many members there are of each action.
func actionCounts(sum *remitv1.MemberSum) string {
	var parts []string
	for _, action := range slices.Sorted(maps.Keys(sum.GetByAction())) {
		parts = append(parts, count(sum.GetByAction()[action])+" × "+action)
	}
	return strings.Join(parts, ", ")
}
