package client

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// The messages that this package's methods return.
type (
	// Intent is one request for one effect, with its whole life.
	Intent = remitv1.Intent
	// Receipt is the record of one step.
	Receipt = remitv1.Receipt
)

// Proposal asks for one effect.
type Proposal struct {
	Action string
	// Params is anything that the function Params takes.
	Params any
	// Key is the idempotency key. Derive it from the work, such as "invoice/1042", so that it is the
	// same after a crash. The same key always gives the same intent.
	Key     string
	Purpose string
	// Note is shown to approvers as the proposer's claim. It decides nothing.
	Note string
	// Evidence holds a handle for each slot that the action demands; see Inputs.Evidence.
	Evidence map[string]string
}

// Proto is the proposal as the service clients take it.
func (p Proposal) Proto() (*remitv1.Proposal, error) {
	params, err := Params(p.Params)
	if err != nil {
		return nil, err
	}
	return &remitv1.Proposal{Action: p.Action, Params: params, IdempotencyKey: p.Key, Purpose: p.Purpose, Note: p.Note, Evidence: p.Evidence}, nil
}

// ExecuteOption adjusts one call of Execute, ExecuteID, ExecuteBatch or ExecuteBatchID.
type ExecuteOption func(*remitv1.ExecuteRequest)

// WaitUpTo sets how long Remit holds the call while it works on the intent. The default is 30 seconds.
func WaitUpTo(d time.Duration) ExecuteOption {
	return func(r *remitv1.ExecuteRequest) { r.Wait = durationpb.New(d) }
}

// Execute proposes an effect and has it carried out. The error is nil only if it happened; see
// ErrDenied and its neighbours for the rest. The intent is returned whenever Remit answered with one.
// If it has to wait for approvers, Remit sends it once they agree, with no further call.
func (c *Client) Execute(ctx context.Context, p Proposal, options ...ExecuteOption) (*Intent, error) {
	proposal, err := p.Proto()
	if err != nil {
		return nil, err
	}
	return c.execute(ctx, &remitv1.ExecuteRequest{Subject: &remitv1.ExecuteRequest_Proposal{Proposal: proposal}}, options)
}

// ExecuteID is Execute for an intent that has been proposed.
func (c *Client) ExecuteID(ctx context.Context, id string, options ...ExecuteOption) (*Intent, error) {
	return c.execute(ctx, &remitv1.ExecuteRequest{Subject: &remitv1.ExecuteRequest_IntentId{IntentId: id}}, options)
}

func (c *Client) execute(ctx context.Context, request *remitv1.ExecuteRequest, options []ExecuteOption) (*Intent, error) {
	for _, option := range options {
		option(request)
	}
	response, err := change(ctx, c, c.Intents.Execute, request)
	if err != nil {
		return nil, err
	}
	return response.GetIntent(), Outcome(response.GetIntent())
}

// Propose has an effect decided, and sends nothing. The error is nil if the intent is approved or
// has succeeded, and otherwise as for Execute.
func (c *Client) Propose(ctx context.Context, p Proposal) (*Intent, error) {
	proposal, err := p.Proto()
	if err != nil {
		return nil, err
	}
	response, err := change(ctx, c, c.Intents.Propose, &remitv1.ProposeRequest{Proposal: proposal})
	if err != nil || response.GetIntent().GetState() == remitv1.State_STATE_APPROVED {
		return response.GetIntent(), err
	}
	return response.GetIntent(), Outcome(response.GetIntent())
}

// Preview explains how a proposal would be decided, and stores nothing. It needs no key.
func (c *Client) Preview(ctx context.Context, p Proposal) (*remitv1.PreviewResponse, error) {
	proposal, err := p.Proto()
	if err != nil {
		return nil, err
	}
	return ask(ctx, c, c.Intents.Preview, &remitv1.PreviewRequest{Proposal: proposal})
}

// Approve says yes to exactly the intent that the caller has seen, and returns it as it then stands.
func (c *Client) Approve(ctx context.Context, seen *Intent, note string) (*Intent, error) {
	response, err := change(ctx, c, c.Intents.Approve, &remitv1.ApproveRequest{IntentId: seen.GetId(), Digest: seen.GetDigest(), Note: note})
	return response.GetIntent(), err
}

// Cancel withdraws an intent. It is refused if an attempt has begun, and the effect may then happen.
func (c *Client) Cancel(ctx context.Context, id, note string) (*Intent, error) {
	response, err := change(ctx, c, c.Intents.Cancel, &remitv1.CancelRequest{IntentId: id, Note: note})
	return response.GetIntent(), err
}

// Receipts returns all of an intent's receipts, oldest first.
func (c *Client) Receipts(ctx context.Context, id string) ([]*Receipt, error) {
	var all []*Receipt
	for request := (&remitv1.ListReceiptsRequest{IntentId: id}); ; {
		page, err := ask(ctx, c, c.Audit.ListReceipts, request)
		if err != nil {
			return nil, err
		}
		all = append(all, page.GetReceipts()...)
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return all, nil
		}
	}
}

// Get returns an intent in whatever state it is.
func (c *Client) Get(ctx context.Context, id string) (*Intent, error) {
	response, err := ask(ctx, c, c.Intents.GetIntent, &remitv1.GetIntentRequest{IntentId: id})
	return response.GetIntent(), err
}
