package server_test

import (
	"sync"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/tests/pgtest"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	awaiting   = remitv1.State_STATE_AWAITING_APPROVAL
	approved   = remitv1.State_STATE_APPROVED
	executing  = remitv1.State_STATE_EXECUTING
	processing = remitv1.State_STATE_PROCESSING
	unknown    = remitv1.State_STATE_UNKNOWN
	escalated  = remitv1.State_STATE_ESCALATED
	succeeded  = remitv1.State_STATE_SUCCEEDED
	failed     = remitv1.State_STATE_FAILED
	denied     = remitv1.State_STATE_DENIED
	rejected   = remitv1.State_STATE_REJECTED
	cancelled  = remitv1.State_STATE_CANCELLED
	expired    = remitv1.State_STATE_EXPIRED
	duplicate  = remitv1.State_STATE_DUPLICATE
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func withParam(p *remitv1.Proposal, name string, value any) *remitv1.Proposal {
	p.Params.Fields[name] = must(structpb.NewValue(value))
	return p
}

func withKey(p *remitv1.Proposal, key string) *remitv1.Proposal {
	p.IdempotencyKey = key
	return p
}

// latch is a channel that is closed by open, or else when the test ends.
func latch(t *testing.T) (release chan struct{}, open func()) {
	release = make(chan struct{})
	open = sync.OnceFunc(func() { close(release) })
	t.Cleanup(open)
	return release, open
}

// together runs n calls at once.
func together(n int, do func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { do(i) })
	}
	wg.Wait()
}

func story(receipts []*remitv1.Receipt) (steps []string) {
	for _, r := range receipts {
		steps = append(steps, r.GetKind()+" "+r.GetOutcome())
	}
	return steps
}
