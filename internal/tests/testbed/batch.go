package testbed

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/internal/bundle"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// Shop is the bundle of the order example with edits, and with a timeout that a loaded machine does not reach.
func Shop(t testing.TB, edits ...Edit) bundle.Files {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	files, err := bundle.Read(filepath.Join(filepath.Dir(here), "../../../examples/order"))
	if err != nil {
		t.Fatal(err)
	}
	for _, edit := range append([]Edit{Replace("timeout: 2s", "timeout: 20s")}, edits...) {
		edit(t, files)
	}
	return files
}

// Order is the sequence that reserves, charges and ships an order, and is undone if a step fails.
func Order(order string, cents int64, to string) *remitv1.ExecuteBatchRequest {
	return &remitv1.ExecuteBatchRequest{
		IdempotencyKey: "order/" + order, Order: remitv1.Order_ORDER_SEQUENCE, OnFailure: remitv1.OnFailure_ON_FAILURE_UNDO,
		Proposals: []*remitv1.Proposal{
			Asking("shop.reserve", "", fmt.Sprintf(`{"order": %q}`, order)),
			Asking("shop.charge", "", fmt.Sprintf(`{"order": %q, "cents": %d}`, order, cents)),
			Asking("shop.ship", "", fmt.Sprintf(`{"order": %q, "to": %q}`, order, to)),
		},
	}
}

// Payments is the parallel batch that pays each amount, for the invoices KEY-0, KEY-1 and so on.
func Payments(key string, cents ...int64) *remitv1.ExecuteBatchRequest {
	request := &remitv1.ExecuteBatchRequest{IdempotencyKey: key}
	for i, amount := range cents {
		request.Proposals = append(request.Proposals, Payment(fmt.Sprint(key, "-", i), amount))
	}
	return request
}

type withBatch interface{ GetBatch() *remitv1.Batch }

func (c *Caller) batch(resp withBatch, err error) *remitv1.Batch {
	c.bed.t.Helper()
	c.bed.must(err)
	return resp.GetBatch()
}

// ExecuteBatch waits until the batch is at rest.
func (c *Caller) ExecuteBatch(request *remitv1.ExecuteBatchRequest) *remitv1.Batch {
	c.bed.t.Helper()
	request.Wait = durationpb.New(Patience)
	return c.batch(c.Intents.ExecuteBatch(c.bed.t.Context(), request))
}

// StartBatch executes a batch, and does not wait.
func (c *Caller) StartBatch(request *remitv1.ExecuteBatchRequest) *remitv1.Batch {
	c.bed.t.Helper()
	request.Wait = durationpb.New(time.Duration(0))
	return c.batch(c.Intents.ExecuteBatch(c.bed.t.Context(), request))
}

// ProposeBatch proposes what the request would execute.
func (c *Caller) ProposeBatch(r *remitv1.ExecuteBatchRequest) *remitv1.Batch {
	c.bed.t.Helper()
	return c.batch(c.Intents.ProposeBatch(c.bed.t.Context(), &remitv1.ProposeBatchRequest{
		IdempotencyKey: r.GetIdempotencyKey(), Note: r.GetNote(), Proposals: r.GetProposals(), Order: r.GetOrder(), OnFailure: r.GetOnFailure(),
	}))
}

// ApproveBatch approves a batch's digest, except for the members with these ids.
func (c *Caller) ApproveBatch(b *remitv1.Batch, except ...string) *remitv1.ApproveBatchResponse {
	c.bed.t.Helper()
	resp, err := c.Intents.ApproveBatch(c.bed.t.Context(), &remitv1.ApproveBatchRequest{BatchId: b.GetId(), Digest: b.GetDigest(), Except: except})
	c.bed.must(err)
	return resp
}

// CancelBatch cancels.
func (c *Caller) CancelBatch(id string) *remitv1.Batch {
	c.bed.t.Helper()
	return c.batch(c.Intents.CancelBatch(c.bed.t.Context(), &remitv1.CancelBatchRequest{BatchId: id}))
}

// GetBatch reads a batch.
func (c *Caller) GetBatch(id string) *remitv1.Batch {
	c.bed.t.Helper()
	return c.batch(c.Intents.GetBatch(c.bed.t.Context(), &remitv1.GetBatchRequest{BatchId: id}))
}

// AwaitBatch waits until a batch is in a state, and fails at once if it ends in another.
func (c *Caller) AwaitBatch(id string, state remitv1.BatchState) (b *remitv1.Batch) {
	c.bed.t.Helper()
	Eventually(c.bed.t, id+" to be "+state.String(), func() bool {
		b = c.GetBatch(id)
		return b.GetState() == state || (b.GetState() >= remitv1.BatchState_BATCH_STATE_DONE && b.GetState() <= remitv1.BatchState_BATCH_STATE_NOTHING_DONE)
	})
	return BatchIs(c.bed.t, b, state)
}

// BatchIs fails the test unless the batch is in the state and, if any are given, its members are in just these.
func BatchIs(t testing.TB, b *remitv1.Batch, state remitv1.BatchState, members ...remitv1.State) *remitv1.Batch {
	t.Helper()
	var got []remitv1.State
	for _, m := range b.GetMembers() {
		got = append(got, m.GetState())
	}
	if b.GetState() != state || (members != nil && !slices.Equal(got, members)) {
		t.Fatalf("the batch is %v with %v, and its members %v; want %v and %v", b.GetState(), b.GetReasons(), got, state, members)
	}
	return b
}
