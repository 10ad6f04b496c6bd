package stripe_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	tb "github.com/remit/remit/internal/tests/testbed"
	v1 "github.com/remit/remit/proto/remit/v1"
)

const reviewsPath = "/v2/core/approval_requests/"

// review is an approval request at Stripe.
type review struct {
	ID      string                       `json:"id"`
	Object  string                       `json:"object"`
	Status  string                       `json:"status"`
	Details map[string]map[string]string `json:"status_details"`

	form  url.Values
	reads int
}

func (s *standIn) holdForReview(form url.Values, approve bool) answer {
	r := &review{ID: fmt.Sprint("apreq_", len(s.reviews)), Object: "v2.core.approval_request", Status: "requires_review", form: form}
	s.reviews = append(s.reviews, r)
	if approve {
		s.approveAll("succeeded")
	}
	return answer{403, fmt.Sprintf(`{"error":{"type":"invalid_request_error","code":"approval_required","approval_request_id":%q}}`, r.ID)}
}

func (s *standIn) showReview(request *http.Request) answer {
	at := slices.IndexFunc(s.reviews, func(r *review) bool { return request.URL.Path == reviewsPath+r.ID })
	if at < 0 || !strings.HasSuffix(request.Header.Get("Stripe-Version"), ".preview") {
		return problem(404, "invalid_request_error", "no such thing")
	}
	s.reviews[at].reads++
	return ok(s.reviews[at])
}

// approveAll is a reviewer who agrees to whatever waits. The refunds begin with this status.
func (s *standIn) approveAll(status string) {
	for _, r := range s.reviews {
		if r.Status == "requires_review" {
			s.create(r.form, status)
			r.Status = "succeeded"
		}
	}
}

// held asks for a refund that Stripe holds for review.
func (s shop) held() string {
	s.t.Helper()
	return tb.Is(s.t, s.support.Execute(refunding("a", 700)), v1.State_STATE_PROCESSING).GetId()
}

// askAgain is an agent that plans the same refund anew.
func (s shop) askAgain() *v1.Intent {
	again := refunding("a", 700)
	again.IdempotencyKey = "another plan"
	return s.support.Execute(again)
}

// staysProcessing waits until Remit has judged the approval request as it is now.
func (s shop) staysProcessing(id string) {
	s.t.Helper()
	s.with(func() { s.reviews[0].reads = 0 })
	tb.Eventually(s.t, "two more polls", func() (done bool) {
		tb.Is(s.t, s.support.Get(id), v1.State_STATE_PROCESSING)
		s.with(func() { done = s.reviews[0].reads >= 2 })
		return done
	})
}

func TestARefundThatWaitsForAReviewerIsMadeOnce(t *testing.T) {
	s := open(t, fault{review: true}, fault{review: true})
	first := s.support.Execute(refunding("a", 700))
	second := s.askAgain()
	s.with(func() { s.approveAll("succeeded") })
	s.booked(700)
	tb.Is(t, second, v1.State_STATE_DUPLICATE)
	in := s.support.Await(first.GetId(), v1.State_STATE_SUCCEEDED)
	if in.GetResult().GetStructValue().AsMap()["id"] != "re_0" {
		t.Errorf("the result is %v", in.GetResult())
	}
}

func TestALostApprovalRequiredOpensNoSecondRequest(t *testing.T) {
	s := open(t, fault{review: true, loseReply: true}, fault{review: true})
	id := s.support.Start(refunding("a", 700)).GetId()
	tb.Eventually(t, "an empty readback", func() bool {
		return slices.ContainsFunc(s.support.Receipts(id), func(r *v1.Receipt) bool { return r.GetOutcome() == "empty" })
	})
	s.support.ExecuteID(id, time.Second) // a repeat would be due by now
	s.with(func() { s.approveAll("succeeded") })
	s.booked(700)
	s.support.Await(id, v1.State_STATE_SUCCEEDED)
}

func TestAReviewThatEndsWithNoRefundFreesTheTicket(t *testing.T) {
	for _, status := range []string{"rejected", "canceled", "expired", "failed"} {
		t.Run(status, func(t *testing.T) {
			s := open(t, fault{review: true})
			id := s.held()
			s.with(func() {
				s.reviews[0].Status = status
				if status == "failed" {
					s.reviews[0].Details = map[string]map[string]string{"failed": {"error_type": "invalid_request_error"}}
				}
			})
			s.support.Await(id, v1.State_STATE_FAILED)
			s.booked()
			s.support.Await(s.askAgain().GetId(), v1.State_STATE_SUCCEEDED)
			s.booked(700)
		})
	}
}

func TestAnApprovedRefundThatMetAServerErrorMayStillBeMade(t *testing.T) {
	s := open(t, fault{review: true})
	id := s.held()
	s.with(func() {
		s.reviews[0].Status = "failed"
		s.reviews[0].Details = map[string]map[string]string{"failed": {"error_type": "api_error"}}
	})
	s.staysProcessing(id)
	s.with(func() { s.create(s.reviews[0].form, "succeeded") })
	s.support.Await(id, v1.State_STATE_SUCCEEDED)
	s.booked(700)
}

func TestAnApprovedRefundCanStillFail(t *testing.T) {
	s := open(t, fault{review: true})
	id := s.held()
	s.with(func() { s.approveAll("pending") })
	s.staysProcessing(id)
	s.with(func() { s.refunds[0].Status = "failed" })
	s.support.Await(id, v1.State_STATE_FAILED)
}

func TestAReviewThatNeverEndsGoesToAPersonAndKeepsItsTicket(t *testing.T) {
	s := openEdited(t, []tb.Edit{tb.Replace("give_up_processing: 720h", "give_up_processing: 1s")}, []fault{{review: true}})
	id := s.support.Start(refunding("a", 700)).GetId()
	s.support.Await(id, v1.State_STATE_ESCALATED)
	tb.Is(t, s.askAgain(), v1.State_STATE_DUPLICATE)
	s.with(func() { s.approveAll("succeeded") })
	s.support.Await(id, v1.State_STATE_SUCCEEDED)
	s.booked(700)
}
