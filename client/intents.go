package client

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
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

// Approve says yes to exactly the intent that the caller has seen, and returns it as it then stands.
func (c *Client) Approve(ctx context.Context, seen *Intent, note string) (*Intent, error) {
	response, err := c.Intents.Approve(ctx, &remitv1.ApproveRequest{IntentId: seen.GetId(), Digest: seen.GetDigest(), Note: note})
	if err != nil {
		return nil, AsCallError(err)
	}
	return response.GetIntent(), nil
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

// Wait follows an intent until it is final, through restarts of the server, and returns it with its
// Outcome. If it cannot go on, it returns the intent as last seen, and ErrUnknown with the cause.
func (c *Client) Wait(ctx context.Context, id string) (*Intent, error) {
	var last *Intent
	for {
		var stream grpc.ServerStreamingClient[remitv1.WatchIntentsResponse]
		var update *remitv1.WatchIntentsResponse
		_, err := c.retry(ctx, func(o grpc.CallOption) (err error) {
			stream, err = c.Intents.WatchIntents(ctx, &remitv1.WatchIntentsRequest{IntentIds: []string{id}}, o)
			if err == nil {
				update, err = stream.Recv()
			}
			return err
		})
		if err != nil {
			return last, fmt.Errorf("%w: cannot follow intent %s: %w", ErrUnknown, id, err)
		}
		for ; err == nil; update, err = stream.Recv() {
			last = update.GetIntent()
		}
		if Final(last) {
			return last, Outcome(last)
		}
		select {
		case <-ctx.Done():
		case <-time.After(firstPause):
		}
	}
}
