package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/tests/conntest"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	v1 "github.com/remit/remit/proto/remit/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func listen(t *testing.T, server *grpc.Server) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	conntest.Must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// relay stands before the target. A queued fault gets the next Apply, to pass on when it likes, and Remit gets an error.
type relay struct {
	v1.UnimplementedTargetServiceServer
	next   v1.TargetServiceClient
	faults chan func(pass func() v1.ApplyOutcome)
}

func onward(ctx context.Context) context.Context {
	md, _ := metadata.FromIncomingContext(ctx)
	return metadata.NewOutgoingContext(context.WithoutCancel(ctx), md)
}

func (r *relay) Apply(ctx context.Context, request *v1.ApplyRequest) (*v1.ApplyResponse, error) {
	select {
	case fault := <-r.faults:
		fault(func() v1.ApplyOutcome {
			response, _ := r.next.Apply(onward(ctx), request)
			return response.GetOutcome()
		})
		return nil, status.Error(codes.Unavailable, "lost")
	default:
		return r.next.Apply(onward(ctx), request)
	}
}

func (r *relay) Readback(ctx context.Context, request *v1.ReadbackRequest) (*v1.ReadbackResponse, error) {
	return r.next.Readback(onward(ctx), request)
}

func (r *relay) Fence(ctx context.Context, request *v1.FenceRequest) (*v1.FenceResponse, error) {
	return r.next.Fence(onward(ctx), request)
}

// serve runs the example behind a relay, and Remit with its bundle. credited sums the file that holds the books.
func serve(t *testing.T, edits ...tb.Edit) (bed tb.Example, r *relay, credited func() int64) {
	t.Parallel()
	path := t.TempDir() + "/books"
	b, err := openBooks(path)
	conntest.Must(t, err)
	conn, err := grpc.NewClient(listen(t, newServer(b, "credits-token")), grpc.WithTransportCredentials(insecure.NewCredentials()))
	conntest.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	r = &relay{next: v1.NewTargetServiceClient(conn), faults: make(chan func(func() v1.ApplyOutcome), 1)}
	front := grpc.NewServer()
	v1.RegisterTargetServiceServer(front, r)
	edits = append(edits, tb.Replace("127.0.0.1:7500", listen(t, front)), tb.Replace("timeout: 2s", "timeout: 60s"))
	bed = tb.Serve(t, "bundle", map[string]string{"CREDITS_TOKEN": "credits-token"}, edits...)
	return bed, r, func() (cents int64) {
		text, err := os.ReadFile(path)
		conntest.Must(t, err)
		conntest.Must(t, os.WriteFile(path+".copy", text, 0o600))
		stored, err := openBooks(path + ".copy")
		conntest.Must(t, err)
		for _, e := range stored.entries {
			if e.Credit != nil {
				cents += e.Credit.Cents
			}
		}
		return cents
	}
}

func TestThroughRemit(t *testing.T) {
	bed, relay, credited := serve(t)
	give := func(cents int, state v1.State, attempts int32) *v1.Intent {
		t.Helper()
		params := fmt.Sprintf(`{"ticket":"t%d","customer":"c","cents":%[1]d}`, cents)
		in := tb.Is(t, bed.As("support").Execute(tb.Asking("credit.give", params, params)), state)
		if in.GetAttempts() != attempts {
			t.Errorf("%d cents took %d attempts; want %d", cents, in.GetAttempts(), attempts)
		}
		return in
	}
	give(1, v1.State_STATE_SUCCEEDED, 1)
	relay.faults <- func(pass func() v1.ApplyOutcome) { pass() }
	give(20, v1.State_STATE_SUCCEEDED, 1)
	relay.faults <- func(func() v1.ApplyOutcome) {}
	give(300, v1.State_STATE_SUCCEEDED, 2)
	large := give(4000, v1.State_STATE_AWAITING_APPROVAL, 0)
	give(50000, v1.State_STATE_DENIED, 0)
	if got := credited(); got != 321 {
		t.Errorf("the books hold %d cents", got)
	}
	bed.As("lead").Approve(large)
	bed.As("support").Await(large.GetId(), v1.State_STATE_SUCCEEDED)
	if got := credited(); got != 4321 {
		t.Errorf("the books hold %d cents", got)
	}
}

func TestARequestThatArrivesAfterItsIntentHasFailed(t *testing.T) {
	bed, relay, credited := serve(t, tb.Replace("fence: true", "fence: true, attempts: 1"))
	held := make(chan func() v1.ApplyOutcome, 1)
	relay.faults <- func(pass func() v1.ApplyOutcome) { held <- pass }
	tb.Is(t, bed.As("support").Execute(tb.Asking("credit.give", "a", `{"ticket":"t","customer":"c","cents":5}`)), v1.State_STATE_FAILED)
	if outcome := (<-held)(); outcome != v1.ApplyOutcome_APPLY_OUTCOME_RETRY || credited() != 0 {
		t.Errorf("the late request got %v, and the books hold %d cents", outcome, credited())
	}
}

func TestDrill(t *testing.T) {
	bed, _, credited := serve(t)
	bed.Drill("credit.give", `{"ticket":"{trial}","customer":"c","cents":1}`)
	if got := credited(); got != 3 && got != 4 { // the last trial's fence may win its race
		t.Errorf("the books hold %d cents", got)
	}
}
