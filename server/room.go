package server

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/refusal"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// The limits on a request.
const (
	maxHeaderBytes = 64 * memory.KiB
	// maxRequestBytes is for bundles and artefacts, from those who may send them.
	maxRequestBytes  = 32 * memory.MiB
	maxOrdinaryBytes = 4 * memory.MiB
	maxUrgentBytes   = 128 * memory.KiB
	maxOpenBytes     = 16 * memory.KiB
	// maxParsedCost is what a request may take once parsed, beside its text. The costliest params take half of it.
	maxParsedCost = 48 * memory.MiB
	// These two leave room for the largest batch with thirty params in each member.
	maxBatchBytes      = 16 * memory.MiB
	maxParsedBatchCost = 128 * memory.MiB
)

// sendingTime is how long a caller may take to send a request of this size, while room is held for it.
func sendingTime(size int) time.Duration {
	return 30*time.Second + time.Duration(size/(100*memory.KiB))*time.Second
}

// What a call costs before anything is known of it.
const (
	callCost   = 20 * memory.KiB
	streamCost = 48 * memory.KiB
	urgentCost = 512 * memory.KiB
	pageCost   = 8 * memory.MiB
	bundleCost = 24 * memory.MiB
)

// answerPatience is how long a call that only reads waits for room for its answer.
const answerPatience = 5 * time.Second

// room is the memory for calls. An HTTP request takes web for its JSON, and then calls like any other.
type room struct {
	shareOf func(principal string) string
	// lobby counts the calls whose credential is being checked.
	lobby *memory.Pool
	// open is for the methods that need no credential.
	open, calls, streams, web memory.Calls
	urgent, urgentWeb, pages  *memory.Pool
	// unread counts the large answers that have been sent, until their caller or the HTTP port has taken them.
	unread *memory.Pool
}

func newRoom(shareOf func(principal string) string) *room {
	bytes := memory.NewPool(64*memory.MiB, 0.75)
	parsed := memory.NewPool(64*memory.MiB, 0.75)
	open := memory.NewPool(16*memory.MiB, 0.5)
	return &room{
		shareOf: shareOf,
		lobby:   memory.NewPool(512, 1),
		open:    memory.Calls{Open: open, Bytes: open, Parsed: open},
		calls:   memory.Calls{Open: memory.NewPool(128*memory.MiB, 0.875), Bytes: bytes, Parsed: parsed},
		streams: memory.Calls{Open: memory.NewPool(96*memory.MiB, 0.5), Bytes: bytes, Parsed: parsed},
		web: memory.Calls{
			Open: memory.NewPool(96*memory.MiB, 0.875), Bytes: memory.NewPool(32*memory.MiB, 0.75), Parsed: memory.NewPool(64*memory.MiB, 0.75),
		},
		urgent:    memory.NewPool(32*memory.MiB, 0.5),
		urgentWeb: memory.NewPool(32*memory.MiB, 0.5),
		pages:     memory.NewPool(64*memory.MiB, 0.75),
		unread:    memory.NewPool(32*memory.MiB, 0.75),
	}
}

// urgent methods take authority away, or are what the console calls before it can. They have room of
// their own, which nothing else can fill, and they wait for it instead of being refused.
var urgent = map[string]bool{
	remitv1.AuthorityService_Freeze_FullMethodName:       true,
	remitv1.AuthorityService_RevokeGrant_FullMethodName:  true,
	remitv1.AuthorityService_RevokeToken_FullMethodName:  true,
	remitv1.AuthorityService_ListGrants_FullMethodName:   true,
	remitv1.IntentService_Cancel_FullMethodName:          true,
	remitv1.IntentService_CancelBatch_FullMethodName:     true,
	remitv1.ExchangeService_CancelRun_FullMethodName:     true,
	remitv1.IntentService_Reject_FullMethodName:          true,
	remitv1.IdentityService_GetCaller_FullMethodName:     true,
	remitv1.IdentityService_RevokePasskey_FullMethodName: true,
}

// answerCosts lists the methods that may read much more than they were sent, with the room that each
// takes before it reads.
var answerCosts = map[string]int{
	remitv1.IntentService_ListIntents_FullMethodName:          pageCost,
	remitv1.AuditService_ListReceipts_FullMethodName:          pageCost,
	remitv1.AuditService_ListBreaks_FullMethodName:            pageCost,
	remitv1.AuthorityService_GetBundle_FullMethodName:         bundleCost,
	remitv1.AuthorityService_DiffBundles_FullMethodName:       bundleCost + pageCost,
	remitv1.AuthorityService_ListFreezes_FullMethodName:       pageCost,
	remitv1.AuthorityService_ListFreezeHistory_FullMethodName: pageCost,
	remitv1.AuthorityService_GetShadow_FullMethodName:         pageCost,
	remitv1.AuthorityService_GetBudgets_FullMethodName:        pageCost,
	remitv1.ExchangeService_GetArtefact_FullMethodName:        pageCost,
	remitv1.ExchangeService_GetRun_FullMethodName:             pageCost,
	remitv1.ExchangeService_ListTasks_FullMethodName:          pageCost,
	remitv1.ReviewService_ListInbox_FullMethodName:            pageCost,
	remitv1.ReviewService_CountQueues_FullMethodName:          pageCost,
	remitv1.ReviewService_ReviewIntent_FullMethodName:         pageCost,
	remitv1.ReviewService_ReviewBatch_FullMethodName:          pageCost,
	remitv1.ReviewService_CountOutcomes_FullMethodName:        pageCost,
	remitv1.ReviewService_ListRuns_FullMethodName:             pageCost,
	remitv1.ReviewService_DrawRun_FullMethodName:              pageCost,
	remitv1.ReviewService_ReviewRun_FullMethodName:            pageCost,
	remitv1.ReviewService_ReviewTask_FullMethodName:           pageCost,
}

// needsNoCredential is true of health and reflection, which probes and grpcurl call before they have a
// token, and of the list of places to get one.
func needsNoCredential(method string) bool {
	return strings.HasPrefix(method, "/grpc.") || method == remitv1.IdentityService_ListIssuers_FullMethodName
}

// owner is whose share a call uses. A team's principals use the team's, sub-agents their root's, and
// strangers that of their method.
func (r *room) owner(ctx context.Context, method string) string {
	if needsNoCredential(method) {
		return method
	}
	return r.shareOf(caller(ctx).ID)
}

// begin opens a call's tab in one of two rooms.
func (r *room) begin(ctx context.Context, method string, usual *memory.Calls, ifUrgent *memory.Pool, cost int) (*memory.Tab, error) {
	switch {
	case needsNoCredential(method):
		return r.open.Begin(method, cost)
	case urgent[method]:
		hold, err := ifUrgent.Take(ctx, r.owner(ctx, method), urgentCost)
		if err != nil {
			return nil, err
		}
		return memory.Prepaid(hold), nil
	}
	return usual.Begin(r.owner(ctx, method), cost)
}

// checkSize refuses a request that is too large for its method or its caller.
func (s *Server) checkSize(ctx context.Context, method string, size int) error {
	limit := maxOrdinaryBytes
	switch {
	case needsNoCredential(method):
		limit = maxOpenBytes
	case urgent[method]:
		limit = maxUrgentBytes
	case size <= limit:
	case method == remitv1.AuthorityService_ApplyBundle_FullMethodName,
		method == remitv1.AuthorityService_PlanBundle_FullMethodName,
		method == remitv1.AuthorityService_StartShadow_FullMethodName:
		who, err := s.replica.Authority.Identify(ctx, caller(ctx))
		if err != nil {
			return err
		}
		// Which team the request is for is not known until it has been read.
		plans := who.Oversight().Plans
		if len(plans) == 0 {
			return who.Lacks(authority.Administer)
		}
		limit = s.bundleLimit(plans)
	case carriesBatch[method]:
		limit = maxBatchBytes
	case carriesParams[method]:
		limit += s.raisedParamsLimit()
	case method == remitv1.ExchangeService_Send_FullMethodName && s.replica.Runs.TakesPart(caller(ctx)):
		limit = maxRequestBytes
	}
	if size > limit && carriesBatch[method] {
		return refusal.InvalidField("proposals", "they are larger than %d MiB, the limit for a batch; split it", limit/memory.MiB)
	}
	if size > limit {
		return refusal.InvalidField("request", "it is larger than %d KiB, the limit for this call; send a reference to the data instead", limit/memory.KiB)
	}
	return nil
}

// bundleLimit is the size of the largest request that carries files for one of these teams, or for the root.
func (s *Server) bundleLimit(teams authority.Teams) int {
	if teams[""] {
		return maxRequestBytes
	}
	declared := s.replica.Authority.Bundle().Teams
	limit := maxOrdinaryBytes
	for team := range teams {
		// The rest is for the files' names and a note.
		limit = max(limit, int(declared[team].Limits.Size)+memory.MiB)
	}
	return limit
}

var carriesParams = map[string]bool{
	remitv1.IntentService_Propose_FullMethodName:       true,
	remitv1.IntentService_Execute_FullMethodName:       true,
	remitv1.IntentService_StreamExecute_FullMethodName: true,
	remitv1.IntentService_Preview_FullMethodName:       true,
	"/mcp": true,
}

var carriesBatch = map[string]bool{
	remitv1.IntentService_ProposeBatch_FullMethodName: true,
	remitv1.IntentService_ExecuteBatch_FullMethodName: true,
	remitv1.IntentService_PreviewBatch_FullMethodName: true,
}

// raisedParamsLimit is the highest limit that an action has raised for its params, or zero.
func (s *Server) raisedParamsLimit() int {
	highest := 0
	for _, a := range s.replica.Authority.Bundle().Actions {
		highest = max(highest, int(a.Spec.Limits.Params))
	}
	return highest
}

// checkCost refuses a request of so many small values that no room would hold it.
func checkCost(method string, cost, size int) error {
	switch cost -= memory.TextCost * size; {
	case carriesBatch[method] && cost > maxParsedBatchCost:
		return refusal.InvalidField("proposals", "they hold more values than a batch may, which has at most %d members; split it", batch.MaxSize)
	case !carriesBatch[method] && cost > maxParsedCost:
		return refusal.InvalidField("request", "it holds far more values than any call may; send a reference to the data instead")
	}
	return nil
}

// errSentSlowly can be the caller's own load, so it invites another try.
var errSentSlowly = refusal.New(refusal.Unavailable, refusal.RequestTimeout,
	"the request did not arrive in time, and nothing was stored; send it again")

var errNoRoom = statusOf(refusal.ErrNoMemory)

// overloaded words a lack of room for a caller.
func overloaded(err error) error {
	if errors.Is(err, memory.ErrFull) {
		return refusal.ErrNoMemory
	}
	return err
}
