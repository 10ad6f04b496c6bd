//go:build slow

package footprint_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// otherRecords are 3 MB of other people's payments.
func otherRecords() *string {
	var records []string
	for i := range 21_000 {
		records = append(records, fmt.Sprintf(
			`{"id":"p_%d","reference":"in_%024d","from":"ops","to":"acme","cents":100,"status":"settled","at":"2026-01-01T00:00:00Z"}`, i, i))
	}
	return new(strings.Join(records, ","))
}

func TestUnknownIntentsWithLargePagesAllSettle(t *testing.T) {
	s := newSite(t)
	s.paddedMethod = http.MethodGet
	s.padding.Store(otherRecords())
	s.bank.SetChaos(func(bank.Request) bank.Fault { return bank.LoseReply })
	s.atOnce(300, func(i int) error { return s.execute(tb.Payment(fmt.Sprint(i), 1), 0) }, codes.OK)
	s.allPaid(300)
}

// With no readback, a reply that was not read in time would leave its intent to a person.
func TestLargeRepliesToAttemptsAreAllJudged(t *testing.T) {
	s := newSite(t, tb.Timeout("10s"), func(_ testing.TB, files bundle.Files) {
		before, rest, _ := strings.Cut(string(files["remit.yaml"]), "    readback:")
		_, after, _ := strings.Cut(rest, "    status:")
		files["remit.yaml"] = []byte(before + "    status:" + after)
	}, tb.Replace("      processing: record.status == \"processing\"\n", ""))
	s.paddedMethod = http.MethodPost
	s.padding.Store(otherRecords())
	s.atOnce(300, func(i int) error { return s.execute(tb.Payment(fmt.Sprint(i), 1), 0) }, codes.OK)
	tb.Eventually(t, "the payments", func() bool { return len(s.bank.Payments()) == 300 })
	// Until its reply has been read, an intent may be escalated.
	for end := time.Now().Add(5 * time.Minute); s.count(remitv1.State_STATE_SUCCEEDED) < 300 && time.Now().Before(end); {
		time.Sleep(2 * time.Second)
	}
	s.allPaid(300)
}

// post gives the gRPC code that an HTTP status stands for.
func (s *site) post(principal, path string, body []byte) error {
	request, err := http.NewRequestWithContext(s.ctx, http.MethodPost, "http://"+s.httpAddr+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", s.bearer(principal))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	code, known := map[int]codes.Code{200: codes.OK, 400: codes.InvalidArgument, 401: codes.Unauthenticated, 429: codes.ResourceExhausted}[response.StatusCode]
	if !known {
		code = codes.Unknown
	}
	return status.Errorf(code, "%s: %.200s", response.Status, answer)
}

func TestHugeRequestsAreRefusedUnparsed(t *testing.T) {
	s := newSite(t)
	p := tb.Payment("huge", 1)
	empty := structpb.NewStructValue(&structpb.Struct{})
	p.Params.Fields["items"] = structpb.NewListValue(&structpb.ListValue{Values: slices.Repeat([]*structpb.Value{empty}, 27<<20/4)})
	encoded, err := proto.Marshal(tb.Executing(p, 0))
	s.must(err)
	request := &emptypb.Empty{}
	request.ProtoReflect().SetUnknown(encoded)
	text := []byte(`{"proposal": {"params": {"items": [{}` + strings.Repeat(",{}", 27<<20/3) + `]}}}`)
	const execute = remitv1.IntentService_Execute_FullMethodName
	for principal, code := range map[string]codes.Code{"nobody": codes.Unauthenticated, "payer": codes.InvalidArgument} {
		s.atOnce(20, func(int) error { return s.conn.Invoke(s.as(principal), execute, request, &emptypb.Empty{}) }, code)
		s.atOnce(20, func(int) error { return s.post(principal, execute, text) }, code)
	}
	s.atOnce(20, func(int) error { return s.post("nobody", "/mcp", text) }, codes.Unauthenticated)
	if n := s.count(); n > 0 {
		t.Errorf("%d intents were stored", n)
	}
}

func TestASenderThatStallsIsHungUpOn(t *testing.T) {
	s := newSite(t)
	const execute = remitv1.IntentService_Execute_FullMethodName
	conn, err := net.Dial("tcp", s.httpAddr)
	s.must(err)
	defer conn.Close()
	s.must(conn.SetDeadline(time.Now().Add(tb.Patience)))
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: remit\r\nAuthorization: %s\r\nContent-Length: 9\r\n\r\n{", execute, s.bearer("payer"))
	ctx, cancel := context.WithTimeout(s.as("payer"), tb.Patience)
	defer cancel()
	stream, err := s.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, execute)
	s.must(err)
	tb.Refused(t, stream.RecvMsg(&emptypb.Empty{}), codes.Unavailable, "REQUEST_TIMEOUT")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	s.must(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("got %s", response.Status)
	}
}

func TestAFloodOfLargeRequestsIsServedOrRefused(t *testing.T) {
	s := newSite(t, append(withItems, tb.Timeout("5m"))...)
	waiting, err := s.intents.Propose(s.as("payer"), &remitv1.ProposeRequest{Proposal: largePayment(-1)})
	s.must(err)
	release := s.hold()
	served := s.atOnce(900, func(i int) error { return s.execute(largePayment(i), 0) }, codes.OK, codes.ResourceExhausted)[codes.OK]
	text, err := protojson.Marshal(tb.Executing(largePayment(900), 0))
	s.must(err)
	served += s.atOnce(900, func(i int) error {
		body := bytes.ReplaceAll(text, []byte("large-900"), fmt.Append(nil, "json-", i))
		return s.post("payer", remitv1.IntentService_Execute_FullMethodName, body)
	}, codes.OK, codes.ResourceExhausted)[codes.OK]
	if served == 0 {
		t.Error("none was served")
	}
	// The large ones that were served hold their room, and small payments keep theirs.
	served += s.atOnce(2000, func(i int) error { return s.execute(tb.Payment(fmt.Sprint(i), 1), 0) }, codes.OK)[codes.OK]
	tb.Eventually(t, "the attempts", func() bool { return len(s.bank.Requests()) == served })
	_, err = s.intents.Cancel(s.as("payer"), &remitv1.CancelRequest{IntentId: waiting.GetIntent().GetId()})
	s.must(err)
	_, err = s.authority.Freeze(s.as("operator"), &remitv1.FreezeRequest{Reason: "a flood"})
	s.must(err)
	release()
	s.allPaid(served)
	if stored := s.count(); stored != served+1 {
		t.Errorf("%d intents were stored, and %d served", stored, served+1)
	}
}

func TestStreamsAndReadersBesideLargePayments(t *testing.T) {
	const payments = 120
	s := newSite(t, withItems...)
	// One agent may see none of the payments. The approvers may see all, and read nothing.
	idle := remitv1.NewIntentServiceClient(s.dial())
	for _, principal := range []string{"stranger", "approver-a", "approver-b"} {
		for range 200 {
			_, err := idle.WatchIntents(s.as(principal), &remitv1.WatchIntentsRequest{})
			s.must(err)
		}
	}
	receipts, err := s.audit.WatchReceipts(s.as("auditor"), &remitv1.WatchReceiptsRequest{FromPosition: new(int64)})
	s.must(err)
	s.atOnce(payments, func(i int) error {
		return s.insisting(func() error { return s.execute(largePayment(i), time.Minute) })
	}, codes.OK)
	for seen := 0; seen < payments; {
		next, err := receipts.Recv()
		s.must(err)
		if next.GetReceipt().GetState() == remitv1.State_STATE_SUCCEEDED {
			seen++
		}
	}
	s.atOnce(300, func(i int) error {
		if i%2 == 0 {
			return s.post("auditor", remitv1.IntentService_ListIntents_FullMethodName, []byte("{}"))
		}
		_, err := s.audit.ListReceipts(s.as("auditor"), &remitv1.ListReceiptsRequest{PageSize: 1000})
		return err
	}, codes.OK, codes.ResourceExhausted)
	s.allPaid(payments)
}

// withList adds a list of 3.6 MB, which differs in each edition.
func withList(edition int) tb.Edit {
	var list strings.Builder
	for i := 0; list.Len() < 3_600_000; i++ {
		fmt.Fprintf(&list, "\"DE%02d%014d\",\n", edition, i)
	}
	return tb.File("list.rego", "package payments\n\nlisted := {"+list.String()+"}\n\ndeny contains \"listed\" if input.params.to in listed\n")
}

func TestManyLargeBundlesWithOpenIntents(t *testing.T) {
	const editions = 24
	s := newSite(t)
	apply := func(edition int) error {
		_, err := s.authority.ApplyBundle(s.as("operator"), &remitv1.ApplyBundleRequest{Files: tb.Bundle(t, withList(edition))})
		return err
	}
	var ids []string
	for edition := range editions {
		s.must(apply(edition))
		proposed, err := s.intents.Propose(s.as("payer"), &remitv1.ProposeRequest{Proposal: tb.Payment(fmt.Sprint(edition), 1)})
		s.must(err)
		ids = append(ids, proposed.GetIntent().GetId())
	}
	s.atOnce(editions, func(i int) error {
		return s.insisting(func() error {
			_, err := s.intents.Execute(s.as("payer"), tb.ExecutingID(ids[i], 0))
			return err
		})
	}, codes.OK)
	s.allPaid(editions)
	s.atOnce(10, func(i int) error { return apply(editions + i) }, codes.OK, codes.ResourceExhausted)
	s.atOnce(300, func(int) error {
		_, err := s.authority.GetBundle(s.as("operator"), &remitv1.GetBundleRequest{})
		return err
	}, codes.OK, codes.ResourceExhausted)
}
