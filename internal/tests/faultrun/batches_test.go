//go:build integration || slow

package faultrun_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// steps are the shop's actions, each with the keys that only it has.
var steps = map[string]string{
	"reserve": `undo: {action: shop.release, params: '{"order": params.order, "to": "", "cents": 1}', releases: true}`,
	"charge":  `undo: {action: shop.refund, params: '{"order": params.order, "to": "", "cents": 1}'}`,
	"ship":    `requires: {paid: {action: shop.charge, once_per: params.order}}`,
	"release": `requires: {reserved: {action: shop.reserve, once_per: params.order}}`,
	"refund":  "",
}

// job is one batch: the steps of an order, or a charge for each of several.
type job struct {
	request *remitv1.ExecuteBatchRequest
	// cancelAfter is zero unless its proposer changes its mind.
	cancelAfter time.Duration
	// batch is the latest answer, and leftOut the member that its first approver left out.
	batch   *remitv1.Batch
	leftOut []string
}

// planJobs gives one order in twenty a batch. They have dice of their own, so a seed keeps its orders.
func (r *run) planJobs() {
	dice := rand.New(rand.NewPCG(*seed, 3))
	r.jobs = map[int]*job{}
	for i := 0; i < len(r.orders); i += 20 {
		j := &job{request: &remitv1.ExecuteBatchRequest{IdempotencyKey: fmt.Sprint("job-", i), Wait: durationpb.New(0)}}
		cents := []int{100, 100, 100, needsApproval}[dice.IntN(4)]
		add := func(step, order, to string) {
			j.request.Proposals = append(j.request.Proposals, tb.Asking("shop."+step, "", fmt.Sprintf(`{"order": %q, "to": %q, "cents": %d}`, order, to, cents)))
		}
		if order := fmt.Sprint(i); dice.IntN(5) > 0 {
			j.request.Order, j.request.OnFailure = remitv1.Order_ORDER_SEQUENCE, remitv1.OnFailure_ON_FAILURE_UNDO
			add("reserve", order, "")
			add("charge", order, "")
			add("ship", order, []string{"home", bank.Nowhere}[dice.IntN(2)])
		} else {
			for n := range 2 + dice.IntN(10) {
				add("charge", fmt.Sprint(order, "-", n), "")
			}
		}
		if dice.IntN(5) == 0 {
			j.cancelAfter = time.Duration(1+dice.IntN(60)) * time.Millisecond
		}
		r.jobs[i] = j
	}
}

type batchAnswer interface{ GetBatch() *remitv1.Batch }

// askJob makes one call about a batch. One that comes too late for the batch's state is no fault.
func (r *run) askJob(j *job, principal string, do func(context.Context, remitv1.IntentServiceClient) (batchAnswer, error)) {
	resp, err := call(r.site, r.tokens[principal], func(ctx context.Context, conn *grpc.ClientConn) (batchAnswer, error) {
		return do(ctx, remitv1.NewIntentServiceClient(conn))
	})
	switch {
	case err == nil && ended(j.batch) && resp.GetBatch().GetState() != j.batch.GetState():
		r.violation("lost answer", "%s was %v, and is now %v", j.batch.GetId(), j.batch.GetState(), resp.GetBatch().GetState())
	case err == nil:
		j.batch = resp.GetBatch()
	case status.Code(err) != codes.FailedPrecondition && r.t.Context().Err() == nil:
		r.violation("error", "%s: %v", j.request.GetIdempotencyKey(), err)
	}
}

func ended(b *remitv1.Batch) bool {
	return b.GetState() >= remitv1.BatchState_BATCH_STATE_DONE && b.GetState() <= remitv1.BatchState_BATCH_STATE_NOTHING_DONE
}

// placeJob does nothing with nil.
func (r *run) placeJob(j *job) {
	if j == nil {
		return
	}
	r.askJob(j, "checkout", func(ctx context.Context, c remitv1.IntentServiceClient) (batchAnswer, error) {
		return c.ExecuteBatch(ctx, j.request)
	})
	if j.batch.GetState() == remitv1.BatchState_BATCH_STATE_AWAITING_APPROVAL {
		if j.batch.GetOrder() == remitv1.Order_ORDER_PARALLEL {
			j.leftOut = []string{j.batch.GetMembers()[1].GetId()}
		}
		approval := &remitv1.ApproveBatchRequest{BatchId: j.batch.GetId(), Digest: j.batch.GetDigest(), Except: j.leftOut}
		for _, approver := range []string{"approver-a", "approver-b"} {
			r.askJob(j, approver, func(ctx context.Context, c remitv1.IntentServiceClient) (batchAnswer, error) {
				return c.ApproveBatch(ctx, approval)
			})
		}
	}
	if j.cancelAfter > 0 && j.batch != nil {
		time.Sleep(j.cancelAfter)
		r.askJob(j, "checkout", func(ctx context.Context, c remitv1.IntentServiceClient) (batchAnswer, error) {
			return c.CancelBatch(ctx, &remitv1.CancelBatchRequest{BatchId: j.batch.GetId()})
		})
	}
}

// settleJobs only reads, so every batch must end without its proposer or a person.
func (r *run) settleJobs() {
	end := time.Now().Add(2 * tb.Patience)
	for _, j := range r.jobs {
		for j.batch != nil {
			r.askJob(j, "auditor", func(ctx context.Context, c remitv1.IntentServiceClient) (batchAnswer, error) {
				return c.GetBatch(ctx, &remitv1.GetBatchRequest{BatchId: j.batch.GetId()})
			})
			if ended(j.batch) {
				break
			}
			if time.Now().After(end) {
				r.violation("left open", "%s is %v: %v", j.batch.GetId(), j.batch.GetState(), j.batch.GetReasons())
				break
			}
			time.Sleep(200 * time.Millisecond)
		}
	}
}

// truthful lists, for each way in which an order can end, what the shop's books may then show.
var truthful = map[remitv1.BatchState][]string{
	remitv1.BatchState_BATCH_STATE_DONE:         {"reserve charge ship"},
	remitv1.BatchState_BATCH_STATE_NOTHING_DONE: {""},
	remitv1.BatchState_BATCH_STATE_UNDONE:       {"reserve release", "reserve charge refund release"},
	remitv1.BatchState_BATCH_STATE_PARTIAL:      {"reserve", "reserve charge", "reserve charge refund"},
}

func (r *run) judgeJobs() {
	histories := map[string][]string{}
	booked := map[string]int{}
	for _, step := range r.bank.Steps() {
		histories[step.Order] = append(histories[step.Order], step.Step)
		if booked[step.Reference]++; booked[step.Reference] > 1 {
			r.violation("double effect", "%s, a %s, was booked twice", step.Reference, step.Step)
		}
	}
	for i, j := range r.jobs {
		b := j.batch
		r.figures.add("batches "+strings.TrimPrefix(b.GetState().String(), "BATCH_STATE_"), 1)
		for _, m := range b.GetMembers() {
			if (m.GetState() == remitv1.State_STATE_SUCCEEDED) != (booked[m.GetId()] > 0) || (m.GetUndoneBy() != "" && booked[m.GetUndoneBy()] == 0) {
				r.violation("false final state", "%s of %s is %v and undone by %q, which the books do not bear out", m.GetId(), b.GetId(), m.GetState(), m.GetUndoneBy())
			}
			if booked[m.GetId()] > 0 && slices.Contains(j.leftOut, m.GetId()) {
				r.violation("effect without authority", "%s was left out of %s", m.GetId(), b.GetId())
			}
		}
		if history := strings.Join(histories[fmt.Sprint(i)], " "); b.GetOrder() == remitv1.Order_ORDER_SEQUENCE && !slices.Contains(truthful[b.GetState()], history) {
			r.violation("step out of order", "%s is %v, and the books show %q", b.GetId(), b.GetState(), history)
		}
	}
	for _, reach := range []string{"batches DONE", "batches UNDONE"} {
		if r.figures.add(reach, 0) == 0 {
			r.t.Errorf("the run had no %q, so it proves too little", reach)
		}
	}
}
