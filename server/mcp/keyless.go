package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const (
	// window is how long after its last change the caller's latest intent is joined.
	window = 2 * time.Minute
	// lookback bounds the search for that intent, which may have waited a day for approval.
	lookback = 48 * time.Hour
	// A search of the caller's intents reads at most maxPages: the newest intent alone, which is usually
	// the one, and then pageSize at a time.
	maxPages = 21
	pageSize = 100
	// The API gives params back only so deep, and what lies deeper as text, which no repeat would equal.
	maxLevels = 30
)

var unfinished = []remitv1.State{
	remitv1.State_STATE_AWAITING_APPROVAL, remitv1.State_STATE_APPROVED, remitv1.State_STATE_EXECUTING,
	remitv1.State_STATE_PROCESSING, remitv1.State_STATE_UNKNOWN, remitv1.State_STATE_ESCALATED,
}

// place finds the intent that a proposal without a key repeats, or else gives it a key.
//
// The key covers the content and the caller's latest intent. So repeats that race, on any replicas,
// get one key, and the second A of A, B, A gets a new one.
func (c call) place(ctx context.Context, t tool, p *remitv1.Proposal) (earlier *remitv1.Intent, key string, err error) {
	if levels(structpb.NewStructValue(p.GetParams())) > maxLevels {
		return nil, "", fmt.Errorf("params of more than %d levels need an idempotency key", maxLevels)
	}
	caller, err := c.identity.GetCaller(ctx, &remitv1.GetCallerRequest{})
	if err != nil {
		return nil, "", err
	}
	// The latest is read first. A twin that is stored after this read has most likely seen the same one.
	latest, mark, err := c.latest(ctx, caller)
	if err != nil {
		return nil, "", err
	}
	if asksSame(latest, p) {
		if repeats, err := c.repeats(ctx, t, latest); repeats || err != nil {
			return latest, "", err
		}
	}
	earlier, err = c.unfinishedTwin(ctx, caller, p)
	if earlier != nil || err != nil {
		return earlier, "", err
	}
	content, err := json.Marshal([]any{caller.GetPrincipal(), mark, p.GetAction(), p.GetPurpose(), p.GetParams().AsMap()})
	sum := sha256.Sum256(append(content, citation(p)...))
	return nil, fmt.Sprintf("mcp/%x", sum[:16]), err
}

// repeats reports whether a call that asks the same as the caller's latest intent is a repeat of it.
func (c call) repeats(ctx context.Context, t tool, latest *remitv1.Intent) (bool, error) {
	switch {
	case !client.Final(latest):
		return true, nil
	case c.now().Sub(latest.GetUpdatedAt().AsTime()) >= window:
		return false, nil
	case !t.action.GetJoinsOnlyOpen():
		return true, nil
	case latest.GetState() != remitv1.State_STATE_SUCCEEDED:
		return false, nil
	}
	// To a caller who was told to come back and has not had the outcome since, it is still open.
	resp, err := c.intents.GetIntent(ctx, &remitv1.GetIntentRequest{IntentId: latest.GetId(), ToolResult: true})
	return resp.GetFirstReply(), err
}

// proposed is also true of what the caller proposed before it was renamed.
func proposed(me *remitv1.GetCallerResponse, in *remitv1.Intent) bool {
	return in.GetProposer() == me.GetPrincipal() || slices.Contains(me.GetFormerIds(), in.GetProposer())
}

// levels counts the objects and lists around the deepest value.
func levels(v *structpb.Value) (n int) {
	if v.GetStructValue() == nil && v.GetListValue() == nil {
		return 0
	}
	for _, inner := range slices.AppendSeq(slices.Clone(v.GetListValue().GetValues()), maps.Values(v.GetStructValue().GetFields())) {
		n = max(n, levels(inner))
	}
	return n + 1
}

// asksSame leaves out the note, which a model words anew each time.
func asksSame(in *remitv1.Intent, p *remitv1.Proposal) bool {
	return in.GetAction() == p.GetAction() && in.GetPurpose() == p.GetPurpose() && !in.GetErased() &&
		proto.Equal(in.GetParams(), p.GetParams()) && maps.Equal(citedBy(in), p.GetEvidence())
}

// latest is the caller's newest intent that is not a read, if a search reaches it. The mark
// stays the same until the caller makes another, and never comes back.
func (c call) latest(ctx context.Context, me *remitv1.GetCallerResponse) (in *remitv1.Intent, mark string, err error) {
	counts := func(in *remitv1.Intent) bool {
		t, _ := c.tools.byAction(in.GetAction())
		return proposed(me, in) && !t.action.GetReadOnly()
	}
	now := c.now()
	for _, span := range []time.Duration{window, lookback} { // the short search spares a busy ledger the long one
		in, passed, err := c.search(ctx, &remitv1.ListIntentsRequest{Principal: me.GetPrincipal(), Since: timestamppb.New(now.Add(-span))}, counts)
		if in != nil || passed != nil || err != nil {
			return in, cmp.Or(in, passed).GetId(), err
		}
	}
	// An intent that was made under this mark would lie within lookback, and would have been found.
	return nil, now.UTC().Format(time.DateOnly), nil
}

func (a api) unfinishedTwin(ctx context.Context, me *remitv1.GetCallerResponse, p *remitv1.Proposal) (*remitv1.Intent, error) {
	twin, passed, err := a.search(ctx, &remitv1.ListIntentsRequest{Principal: me.GetPrincipal(), Action: p.GetAction(), States: unfinished},
		func(in *remitv1.Intent) bool { return proposed(me, in) && asksSame(in, p) })
	if passed != nil {
		return nil, fmt.Errorf("you have too many unfinished intents of %s to tell whether this call repeats one; give an idempotency key", p.GetAction())
	}
	return twin, err
}

// search finds the newest intent that is wanted. If it gives up before the list's end, it returns the newest that it passed.
func (a api) search(ctx context.Context, req *remitv1.ListIntentsRequest, wanted func(*remitv1.Intent) bool) (found, passed *remitv1.Intent, err error) {
	req.PageSize = 1
	for range maxPages {
		page, err := a.intents.ListIntents(ctx, req)
		if err != nil {
			return nil, nil, err
		}
		for _, in := range page.GetIntents() {
			if wanted(in) {
				return in, nil, nil
			}
			passed = cmp.Or(passed, in)
		}
		req.PageSize = pageSize
		req.PageToken = page.GetNextPageToken()
		if req.GetPageToken() == "" {
			return nil, nil, nil
		}
	}
	return nil, passed, nil
}
