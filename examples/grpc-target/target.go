package main

import (
	"context"
	"encoding/json"
	"sync"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// target holds one lock over each check and its write, so that no attempt slips past a fence.
// With a database, that is a transaction.
type target struct {
	remitv1.UnimplementedTargetServiceServer
	mu    sync.Mutex
	books *books
}

func (t *target) Apply(_ context.Context, request *remitv1.ApplyRequest) (*remitv1.ApplyResponse, error) {
	var c credit
	if err := json.Unmarshal([]byte(request.GetPayload()), &c); err != nil || c.Customer == "" || c.Cents <= 0 {
		return &remitv1.ApplyResponse{Outcome: remitv1.ApplyOutcome_APPLY_OUTCOME_REFUSED, Result: `"a credit needs a customer and cents above zero"`}, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	e, err := t.books.get(request.GetIntentId())
	if err != nil {
		return nil, err
	}
	if e.Credit == nil {
		if request.GetAttempt() <= e.Fenced {
			return &remitv1.ApplyResponse{Outcome: remitv1.ApplyOutcome_APPLY_OUTCOME_RETRY}, nil
		}
		e.Credit = &c
		if err := t.books.put(e); err != nil {
			return nil, err // it may have been written, and an error says just that
		}
	}
	record, err := json.Marshal(e)
	return &remitv1.ApplyResponse{Outcome: remitv1.ApplyOutcome_APPLY_OUTCOME_SUCCEEDED, Result: string(record)}, err
}

func (t *target) Readback(_ context.Context, request *remitv1.ReadbackRequest) (*remitv1.ReadbackResponse, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, err := t.books.get(request.GetIntentId())
	if err != nil || e.Credit == nil {
		return &remitv1.ReadbackResponse{}, err
	}
	record, err := json.Marshal(e)
	return &remitv1.ReadbackResponse{Records: []string{string(record)}}, err
}

func (t *target) Fence(_ context.Context, request *remitv1.FenceRequest) (*remitv1.FenceResponse, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, err := t.books.get(request.GetIntentId())
	if err != nil {
		return nil, err
	}
	e.Fenced = max(e.Fenced, request.GetAttempt())
	return &remitv1.FenceResponse{}, t.books.put(e)
}
