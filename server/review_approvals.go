package server

import (
	"context"
	"errors"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/query"
	"github.com/remit/remit/internal/refusal"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var inboxOrders = map[remitv1.InboxOrder]query.InboxOrder{
	remitv1.InboxOrder_INBOX_ORDER_UNSPECIFIED: query.Newest,
	remitv1.InboxOrder_INBOX_ORDER_OLDEST:      query.Oldest,
	remitv1.InboxOrder_INBOX_ORDER_EXPIRING:    query.Expiring,
	remitv1.InboxOrder_INBOX_ORDER_LARGEST:     query.Largest,
}

func (s reviewService) ListInbox(ctx context.Context, req *remitv1.ListInboxRequest) (*remitv1.ListInboxResponse, error) {
	size, after, err := readPage[query.InboxPlace](req)
	if err != nil {
		return nil, err
	}
	order, known := inboxOrders[req.GetOrder()]
	if !known {
		return nil, refusal.InvalidField("order", "%v is not an order", req.GetOrder())
	}
	box, err := s.replica.Intents.Inbox(ctx, caller(ctx), query.InboxFilter{Order: order, Action: req.GetAction(), Proposer: req.GetProposer()}, after, size)
	if err != nil {
		return nil, err
	}
	intents, err := s.intentProtos(ctx, box.Page)
	return &remitv1.ListInboxResponse{
		Intents: intents, NextPageToken: pageToken(box.Next), Matching: int32(box.Matching), Total: int32(box.Total),
		ByAction: box.ByAction, ByProposer: box.ByProposer, Incomplete: box.Incomplete, Batches: each(box.Batches, waitingProto),
	}, err
}

func (s reviewService) CountQueues(ctx context.Context, _ *remitv1.CountQueuesRequest) (*remitv1.CountQueuesResponse, error) {
	inbox, escalated, err := s.replica.Intents.CountQueues(ctx, caller(ctx))
	if err != nil {
		return nil, err
	}
	breaks, err := s.countBreaks(ctx)
	if err != nil {
		return nil, err
	}
	tasks, err := s.replica.Claims.Count(ctx, caller(ctx), query.MaxQueueLength+1)
	return &remitv1.CountQueuesResponse{
		Inbox: lengthProto(inbox), Escalated: lengthProto(escalated), Breaks: lengthProto(breaks),
		Tasks: lengthProto(query.QueueLength{Count: min(tasks, query.MaxQueueLength), More: tasks > query.MaxQueueLength}),
	}, err
}

// maxBreakPages bounds the search for the breaks that one caller may see.
const maxBreakPages = 100

func (s reviewService) countBreaks(ctx context.Context) (n query.QueueLength, err error) {
	var after int64
	for range maxBreakPages {
		page, next, err := s.replica.Reconciling.Breaks(ctx, caller(ctx), false, after, maxPageSize)
		n.Count += len(page)
		if n.Count > query.MaxQueueLength {
			return query.QueueLength{Count: query.MaxQueueLength, More: true}, err
		}
		if next == 0 || err != nil {
			return n, err
		}
		after = next
	}
	n.More = true
	return n, nil
}

func lengthProto(n query.QueueLength) *remitv1.QueueLength {
	return &remitv1.QueueLength{Count: int32(n.Count), More: n.More}
}

func (s reviewService) ReviewIntent(ctx context.Context, req *remitv1.ReviewIntentRequest) (*remitv1.ReviewIntentResponse, error) {
	r, err := s.replica.Intents.Review(ctx, caller(ctx), req.GetIntentId())
	if err != nil {
		return nil, err
	}
	intents, err := s.intentProtos(ctx, append([]intent.Intent{r.Intent}, r.SameKey...))
	if err != nil {
		return nil, err
	}
	resp := &remitv1.ReviewIntentResponse{
		Intent: intents[0], SameKey: intents[1:], MoreSameKey: r.MoreSameKey, Receipts: r.Intent.ReceiptCount,
		CannotApprove: obstacleProto(r.CannotApprove), CannotResolve: obstacleProto(r.CannotResolve), Approved: r.Approved, SeatOpen: r.SeatOpen,
		Budgets: each(r.Impacts, s.impactProto),
	}
	resp.Cautions = each(r.Cautions, reasonProto)
	if r.Intent.State.Waiting() && r.Oversees {
		resp.Outlook = s.outlookProto(ctx, r.Intent)
	}
	if r.Challenge != nil {
		resp.Signing = &remitv1.Signing{Challenge: r.Challenge, Passkeys: each(r.Passkeys, passkeyProto)}
	}
	if r.Trail != nil {
		resp.Trail = &remitv1.Trail{CarriesId: r.Trail.CarriesID, MoreLookalikes: r.Trail.More}
		resp.Trail.Lookalikes, err = s.intentProtos(ctx, r.Trail.Lookalikes)
	}
	return resp, err
}

func (s reviewService) impactProto(i query.Impact) *remitv1.BudgetImpact {
	return &remitv1.BudgetImpact{Use: s.budgetUseProto(i.BudgetUse), Amount: i.Amount}
}

// outlookProto is nil if the outlook cannot be had, as under load. The rest of a review is of use without it.
func (s reviewService) outlookProto(ctx context.Context, in intent.Intent) *remitv1.Outlook {
	outlook, err := s.replica.Kernel.Foresee(ctx, in)
	if err != nil {
		return nil
	}
	in.Quorum = outlook.Needs.Quorum
	in.Terms = outlook.Needs.Terms
	foreseen := &remitv1.Intent{}
	s.addApprovals(foreseen, &in)
	return &remitv1.Outlook{State: stateProto(outlook.State), Reasons: each(outlook.Reasons, reasonProto), Requirements: foreseen.GetRequirements()}
}

func obstacleProto(why *authority.Reason) *remitv1.Reason {
	if why == nil {
		return nil
	}
	return reasonProto(*why)
}

// maxRunsAsked is small, because each run is loaded whole.
const maxRunsAsked = 10

func (s reviewService) FilterVisible(ctx context.Context, req *remitv1.FilterVisibleRequest) (*remitv1.FilterVisibleResponse, error) {
	if max(len(req.GetIntentIds()), len(req.GetBundles())) > maxPageSize || len(req.GetRuns()) > maxRunsAsked {
		return nil, refusal.InvalidField("request", "it may name %d intents, as many bundles, and %d runs", maxPageSize, maxRunsAsked)
	}
	who, err := s.replica.Authority.Identify(ctx, caller(ctx))
	if err != nil {
		return nil, err
	}
	resp := &remitv1.FilterVisibleResponse{Bundles: slices.DeleteFunc(req.GetBundles(), func(digest string) bool { return !who.MayReadBundle(digest) })}
	for _, run := range req.GetRuns() {
		err := s.replica.Runs.Read(ctx, caller(ctx), run, func(*exchange.Held, []string) {})
		if err == nil {
			resp.Runs = append(resp.Runs, run)
		} else if _, refused := errors.AsType[*refusal.Error](err); !refused {
			return nil, err
		}
	}
	resp.IntentIds, err = s.replica.Intents.Visible(ctx, who, req.GetIntentIds())
	return resp, err
}
