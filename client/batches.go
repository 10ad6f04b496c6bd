package client

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// Batch is a list of intents that is approved as one. From any method but GetBatch, its Members are
// only the first page.
type Batch = remitv1.Batch

// BatchProposal asks for up to 10,000 effects as one job.
type BatchProposal struct {
	// Key is the idempotency key. Derive it from the job, such as "payroll/2030-01". The same key
	// always gives the same batch.
	Key string
	// Note is shown to approvers as the proposer's claim. It decides nothing.
	Note string
	// Members may lack keys. Each then gets one from the batch's key and its own place.
	Members []Proposal
	// Sequence starts each member only after the one before has succeeded.
	Sequence bool
	// Undo has a sequence that fails or is cancelled undo what it has done, last first.
	Undo bool
}

// Proto is the proposal as the service clients take it.
func (p BatchProposal) Proto() (*remitv1.ProposeBatchRequest, error) {
	request := &remitv1.ProposeBatchRequest{IdempotencyKey: p.Key, Note: p.Note}
	if p.Sequence {
		request.Order = remitv1.Order_ORDER_SEQUENCE
	}
	if p.Undo {
		request.OnFailure = remitv1.OnFailure_ON_FAILURE_UNDO
	}
	for i, member := range p.Members {
		proposal, err := member.Proto()
		if err != nil {
			return nil, fmt.Errorf("proposals[%d]: %w", i, err) // as Remit names a member that it refuses
		}
		request.Proposals = append(request.Proposals, proposal)
	}
	return request, nil
}

// ExecuteBatch proposes a batch and has it carried out. The error is nil only if every member's effect
// happened; see BatchError for the rest. Calling it again with the same key is always safe.
// If members have to wait for approvers, Remit sends them once those agree, with no further call.
func (c *Client) ExecuteBatch(ctx context.Context, p BatchProposal, options ...ExecuteOption) (*Batch, error) {
	asked, err := p.Proto()
	if err != nil {
		return nil, err
	}
	request := &remitv1.ExecuteBatchRequest{
		IdempotencyKey: asked.GetIdempotencyKey(),
		Note:           asked.GetNote(),
		Proposals:      asked.GetProposals(),
		Order:          asked.GetOrder(),
		OnFailure:      asked.GetOnFailure(),
	}
	return c.executeBatch(ctx, request, options)
}

// ExecuteBatchID is ExecuteBatch for a batch that has been proposed.
func (c *Client) ExecuteBatchID(ctx context.Context, id string, options ...ExecuteOption) (*Batch, error) {
	return c.executeBatch(ctx, &remitv1.ExecuteBatchRequest{BatchId: id}, options)
}

func (c *Client) executeBatch(ctx context.Context, request *remitv1.ExecuteBatchRequest, options []ExecuteOption) (*Batch, error) {
	var chosen remitv1.ExecuteRequest
	for _, option := range options {
		option(&chosen)
	}
	request.Wait = chosen.GetWait()
	response, err := change(ctx, c, c.Intents.ExecuteBatch, request)
	if err != nil {
		return nil, err
	}
	return response.GetBatch(), BatchOutcome(response.GetBatch())
}

// ProposeBatch has a batch decided, and sends nothing. The error is nil if the batch is APPROVED or
// DONE, and otherwise as for ExecuteBatch. A parallel batch is APPROVED even if some members are denied.
func (c *Client) ProposeBatch(ctx context.Context, p BatchProposal) (*Batch, error) {
	request, err := p.Proto()
	if err != nil {
		return nil, err
	}
	response, err := change(ctx, c, c.Intents.ProposeBatch, request)
	if err != nil || response.GetBatch().GetState() == remitv1.BatchState_BATCH_STATE_APPROVED {
		return response.GetBatch(), err
	}
	return response.GetBatch(), BatchOutcome(response.GetBatch())
}

// PreviewBatch explains how a batch would be decided, and stores nothing. It needs no key.
func (c *Client) PreviewBatch(ctx context.Context, p BatchProposal) (*remitv1.PreviewBatchResponse, error) {
	asked, err := p.Proto()
	if err != nil {
		return nil, err
	}
	request := &remitv1.PreviewBatchRequest{IdempotencyKey: asked.GetIdempotencyKey(), Proposals: asked.GetProposals(), Order: asked.GetOrder(), OnFailure: asked.GetOnFailure()}
	return ask(ctx, c, c.Intents.PreviewBatch, request)
}

// ApproveBatch says yes to exactly the batch that the caller has seen, and rejects the members whose ids
// are in except. The response says which members the caller could not approve.
func (c *Client) ApproveBatch(ctx context.Context, seen *Batch, note string, except ...string) (*remitv1.ApproveBatchResponse, error) {
	request := &remitv1.ApproveBatchRequest{BatchId: seen.GetId(), Digest: seen.GetDigest(), Except: except, Note: note}
	return change(ctx, c, c.Intents.ApproveBatch, request)
}

// RejectBatch rejects the members that await approval. The response says which the caller could not reject.
func (c *Client) RejectBatch(ctx context.Context, seen *Batch, note string) (*remitv1.RejectBatchResponse, error) {
	return change(ctx, c, c.Intents.RejectBatch, &remitv1.RejectBatchRequest{BatchId: seen.GetId(), Digest: seen.GetDigest(), Note: note})
}

// CancelBatch lets no further member start, and returns the batch as it then stands. What has been
// sent runs to its end, so a nil error does not say that nothing happened. WaitBatch gives the outcome.
func (c *Client) CancelBatch(ctx context.Context, id, note string) (*Batch, error) {
	response, err := change(ctx, c, c.Intents.CancelBatch, &remitv1.CancelBatchRequest{BatchId: id, Note: note})
	return response.GetBatch(), err
}

// GetBatch returns a batch in whatever state it is, with all its members or those in the given states.
// While it is open, a member may be further on than its counts say.
func (c *Client) GetBatch(ctx context.Context, id string, states ...remitv1.State) (*Batch, error) {
	const largestPage = 1000
	request := &remitv1.GetBatchRequest{BatchId: id, States: states, PageSize: largestPage}
	first, err := ask(ctx, c, c.Intents.GetBatch, request)
	if err != nil {
		return nil, err
	}
	whole := first.GetBatch()
	for whole.GetNextPageToken() != "" {
		request.PageToken = whole.GetNextPageToken()
		page, err := ask(ctx, c, c.Intents.GetBatch, request)
		if err != nil {
			return nil, err
		}
		whole.Members = append(whole.Members, page.GetBatch().GetMembers()...)
		whole.NextPageToken = page.GetBatch().GetNextPageToken()
	}
	return whole, nil
}

// WaitBatch follows a batch until it is final, through restarts of the server, and returns it with its
// BatchOutcome. If it cannot go on, it returns the batch as last seen, and ErrUnknown with the cause.
func (c *Client) WaitBatch(ctx context.Context, id string) (*Batch, error) {
	return c.FollowBatch(ctx, id, func(*Batch) bool { return true })
}

// lookEvery is how often FollowBatch reads a batch that is open.
const lookEvery = time.Second

// FollowBatch is WaitBatch that shows goOn the open batch about once a second, and returns early if that says no.
func (c *Client) FollowBatch(ctx context.Context, id string, goOn func(*Batch) bool) (*Batch, error) {
	var last *Batch
	for {
		nextLook := time.After(lookEvery)
		response, err := ask(ctx, c, c.Intents.GetBatch, &remitv1.GetBatchRequest{BatchId: id, Wait: durationpb.New(lookEvery)})
		if err != nil {
			return last, fmt.Errorf("%w: cannot follow batch %s: %w", ErrUnknown, id, err)
		}
		last = response.GetBatch()
		if BatchFinal(last) || !goOn(last) {
			return last, BatchOutcome(last)
		}
		// Remit answers at once for a batch that waits for a person.
		select {
		case <-ctx.Done():
		case <-nextLook:
		}
	}
}
