package server_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

func TestARequestIsSignedInBeforeItIsRead(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	// No message has these bytes, so to parse them is to fail.
	garbage := &emptypb.Empty{}
	garbage.ProtoReflect().SetUnknown([]byte{0xff, 0xff, 0xff})
	err := bed.With("bad").Invoke(t.Context(), remitv1.IntentService_Execute_FullMethodName, garbage, &emptypb.Empty{})
	tb.Refused(t, err, codes.Unauthenticated, "INVALID_TOKEN")

	for _, path := range []string{remitv1.IntentService_Execute_FullMethodName, remitv1.AuthorityService_ApplyBundle_FullMethodName, "/mcp"} {
		conn := must(net.Dial("tcp", bed.HTTPAddr()))
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: remit\r\nAuthorization: Bearer bad\r\nContent-Length: 27000000\r\n\r\n]", path)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		if response.StatusCode != http.StatusUnauthorized {
			t.Errorf("%s: got %s", path, response.Status)
		}
		conn.Close()
		response.Body.Close()
	}
}

func TestALargeRequestIsOnlyForThoseWhoNeedIt(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	payer := bed.As("payer")
	padding := strings.Repeat("x", 5<<20)
	for _, options := range [][]grpc.CallOption{nil, {grpc.UseCompressor(gzip.Name)}} {
		_, err := payer.Intents.GetIntent(t.Context(), &remitv1.GetIntentRequest{IntentId: padding}, options...)
		tb.Refused(t, err, codes.InvalidArgument, "INVALID_REQUEST")
		_, err = payer.Intents.GetIntent(t.Context(), &remitv1.GetIntentRequest{IntentId: padding[:5000]}, options...)
		tb.Refused(t, err, codes.NotFound, "INTENT_NOT_FOUND")
	}
	_, err := grpc_health_v1.NewHealthClient(bed.Conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: padding[:1<<20]})
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_REQUEST")

	comment := "# " + padding[:3<<20] + "\n"
	apply := &remitv1.ApplyBundleRequest{Files: tb.Bundle(t, tb.File("a.rego", "package a\n"+comment), tb.File("b.rego", "package b\n"+comment))}
	_, err = payer.Authority.ApplyBundle(t.Context(), apply)
	tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	must(bed.As("operator").Authority.ApplyBundle(t.Context(), apply))
}

var withMemo = tb.Replace("        to: {type: string}\n", "        to: {type: string}\n        memo: {type: string}\n")

func paymentWithMemo(invoice string) *remitv1.Proposal {
	p := tb.Payment(invoice, 1)
	p.Params.Fields["memo"] = structpb.NewStringValue(strings.Repeat("x", 60_000))
	return p
}

func TestLargeRequestsHoldTheirRoomAfterTheyAreAnswered(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, withMemo, tb.Timeout("5m"))
	payer := bed.As("payer")
	waiting := payer.Propose(paymentWithMemo("waiting"))
	release, open := latch(t)
	bed.Bank.SetChaos(func(bank.Request) bank.Fault { return bank.Hold(release) })
	served := 0
	var err error
	for ; served < 400; served++ {
		_, err = payer.Intents.Execute(t.Context(), tb.Executing(paymentWithMemo(fmt.Sprint(served)), 0))
		if err != nil {
			break
		}
	}
	tb.Refused(t, err, codes.ResourceExhausted, "OVERLOADED")
	payer.Start(tb.Payment("small", 1))
	must(payer.Intents.Cancel(t.Context(), &remitv1.CancelRequest{IntentId: waiting.GetId()}))
	open()
	// The refused key is still free for other params, and the room comes back.
	again := paymentWithMemo(fmt.Sprint(served))
	again.Params.Fields["cents"] = structpb.NewNumberValue(2)
	tb.Eventually(t, "room", func() bool {
		_, err := payer.Intents.Execute(t.Context(), tb.Executing(again, 0))
		return err == nil
	})
	tb.Eventually(t, "the payments", func() bool { return len(bed.Bank.Payments()) == served+2 })
	bed.Paid(served+2, served+2)
}

func TestOnePrincipalLeavesPlacesInFlightToOthers(t *testing.T) {
	t.Parallel()
	limited := tb.Options{Configure: func(c *server.Config) { c.Limits = admission.Limits{MaxPerTarget: 16} }}
	bed := tb.New(t, limited, tb.Timeout("5m"), tb.Replace("  audit:", "  also: {to: stranger, rights: [propose, execute], actions: [payment.*], resources: [account/ops]}\n  audit:"))
	release, _ := latch(t)
	bed.Bank.SetChaos(func(bank.Request) bank.Fault { return bank.Hold(release) })
	for i := range 16 {
		_, _ = bed.As("payer").Intents.Execute(t.Context(), tb.Executing(tb.Payment(fmt.Sprint(i), 1), 0))
	}
	tb.Is(t, bed.As("stranger").Start(tb.Payment("other", 1)), remitv1.State_STATE_EXECUTING)
}

func TestOneAgentCannotTakeTheAuditorsStreams(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	var refused atomic.Int64
	for range 300 {
		stream := must(bed.As("stranger").Intents.WatchIntents(t.Context(), &remitv1.WatchIntentsRequest{}))
		go func() {
			if _, err := stream.Recv(); status.Code(err) == codes.ResourceExhausted {
				refused.Add(1)
			}
		}()
	}
	tb.Eventually(t, "the agent to have its share", func() bool { return refused.Load() == 300-256 })
	stream := must(bed.As("auditor").Audit.WatchReceipts(t.Context(), &remitv1.WatchReceiptsRequest{FromPosition: new(int64)}))
	if _, err := stream.Recv(); err != nil {
		t.Fatal(err)
	}
}

func TestStreamsGiveLargeIntentsWhole(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, withMemo)
	payer := bed.As("payer")
	proposal := paymentWithMemo("a")
	id := payer.Propose(proposal).GetId()
	stream := must(payer.Intents.WatchIntents(t.Context(), &remitv1.WatchIntentsRequest{IntentIds: []string{id}}))
	in := must(stream.Recv()).GetIntent()
	payer.ExecuteID(id, tb.Patience)
	for in.GetState() != remitv1.State_STATE_SUCCEEDED {
		in = must(stream.Recv()).GetIntent()
	}
	if !proto.Equal(in.GetParams(), proposal.GetParams()) {
		t.Error("the params are not those that were proposed")
	}
}
