package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// job is a parallel batch whose members get their keys from its own.
func job(key string, members ...client.Proposal) client.BatchProposal {
	for i := range members {
		members[i].Key = ""
	}
	return client.BatchProposal{Key: key, Members: members}
}

func signedIn(t *testing.T, bed *testbed.Bed, principal string) *client.Client {
	t.Helper()
	c, err := client.New(client.Config{Addr: bed.GRPCAddr(), Token: bed.Token(principal)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func TestABatchsOutcomesAreToldApart(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{})
	c := payer(t, bed, client.Config{})
	ctx := t.Context()
	done := job("done", payment("1", "acme", 100), payment("2", "acme", 100))
	if _, err := c.PreviewBatch(ctx, done); err != nil {
		t.Fatal(err)
	}
	proposed, err := c.ProposeBatch(ctx, done)
	if err != nil {
		t.Fatal(err)
	}
	bed.Paid(0, 0)
	if _, err := c.ExecuteBatchID(ctx, proposed.GetId()); err != nil {
		t.Fatal(err)
	}
	if again, err := c.ExecuteBatch(ctx, done); err != nil || again.GetId() != proposed.GetId() {
		t.Fatal(again, err)
	}
	for want, asked := range map[error]client.BatchProposal{
		client.ErrPartial:   job("partial", payment("3", "acme", 100), payment("4", "blocked", 100)),
		client.ErrDenied:    job("denied", payment("5", "blocked", 100)),
		client.ErrDuplicate: job("duplicate", payment("1", "acme", 100), payment("6", "blocked", 100)),
		nil:                 job("refused", payment("7", "acme", 100), payment("8", "acme", 0)),
	} {
		_, err := c.ExecuteBatch(ctx, asked)
		only(t, err, want)
	}

	cancelled, err := c.ExecuteBatch(ctx, job("cancelled", payment("9", "acme", 60000)))
	only(t, err, client.ErrWaiting)
	if _, err := c.CancelBatch(ctx, cancelled.GetId(), ""); err != nil {
		t.Fatal(err)
	}
	_, err = c.WaitBatch(ctx, cancelled.GetId())
	only(t, err, client.ErrFailed)

	rejected, _ := c.ExecuteBatch(ctx, job("rejected", payment("10", "acme", 60000)))
	if _, err := signedIn(t, bed, "approver-a").RejectBatch(ctx, rejected, ""); err != nil {
		t.Fatal(err)
	}
	_, err = c.WaitBatch(ctx, rejected.GetId())
	only(t, err, client.ErrDenied)
	bed.Paid(3, 3)
}

func TestABatchWhoseAnswerIsLostIsUnknownAndPaysOnce(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{})
	w := &wire{}
	asked := job("job", payment("1", "acme", 100))
	release := make(chan struct{})
	bed.Bank.Fail(bank.HoldReply(release))
	cutOff := payer(t, bed, w.config(300*time.Millisecond))
	result := make(chan error, 1)
	go func() {
		_, err := cutOff.ExecuteBatch(t.Context(), asked)
		result <- err
	}()
	testbed.Eventually(t, "the payment", func() bool { return len(bed.Bank.Payments()) == 1 })
	w.down.Store(true)
	w.cut()
	only(t, <-result, client.ErrUnknown)

	c := payer(t, bed, client.Config{})
	open, err := c.ExecuteBatch(t.Context(), asked, client.WaitUpTo(0))
	only(t, err, client.ErrUnknown)
	_, err = cutOff.WaitBatch(t.Context(), open.GetId())
	only(t, err, client.ErrUnknown)
	close(release)
	if _, err := c.WaitBatch(t.Context(), open.GetId()); err != nil {
		t.Fatal(err)
	}
	bed.Paid(1, 1)
}

func TestGetBatchReadsEveryPage(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{})
	smallPages := func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if get, ok := req.(*remitv1.GetBatchRequest); ok {
			get.PageSize = 2
		}
		return call(ctx, method, req, reply, conn, options...)
	}
	c := payer(t, bed, client.Config{DialOptions: []grpc.DialOption{grpc.WithUnaryInterceptor(smallPages)}})
	var members []client.Proposal
	for i := range 5 {
		members = append(members, payment(fmt.Sprint(i), "acme", 100))
	}
	proposed, _ := c.ProposeBatch(t.Context(), job("job", members...))
	whole, err := c.GetBatch(t.Context(), proposed.GetId())
	if err != nil || len(whole.GetMembers()) != 5 || whole.GetMembers()[4].GetBatchIndex() != 4 || whole.GetNextPageToken() != "" {
		t.Fatal(whole, err)
	}
}

func TestAnUndoneBatchAndADuplicateOfItsMemberSaySo(t *testing.T) {
	t.Parallel()
	keepsKey := testbed.Replace("      releases: true                    # once released, the order can be reserved again\n", "")
	bed := testbed.New(t, testbed.Options{Files: testbed.Shop(t, keepsKey)})
	c := signedIn(t, bed, "checkout")
	reserve := client.Proposal{Action: "shop.reserve", Params: json.RawMessage(`{"order": "1"}`)}
	charge := client.Proposal{Action: "shop.charge", Params: json.RawMessage(`{"order": "1", "cents": 4200}`)}
	ship := client.Proposal{Action: "shop.ship", Params: json.RawMessage(`{"order": "1", "to": "nowhere"}`)}
	batch, err := c.ExecuteBatch(t.Context(), client.BatchProposal{Key: "1", Members: []client.Proposal{reserve, charge, ship}, Sequence: true, Undo: true})
	only(t, err, client.ErrUndone)

	reserve.Key = "again"
	_, err = c.Execute(t.Context(), reserve)
	only(t, err, client.ErrDuplicate)
	if undo := batch.GetMembers()[0].GetUndoneBy(); undo == "" || strings.Count(err.Error(), undo) != 1 {
		t.Errorf("the undo is %q, and the error: %v", undo, err)
	}
	if got := bed.Bank.History("1"); !slices.Equal(got, []string{"reserve", "charge", "refund", "release"}) {
		t.Errorf("the shop has booked %v", got)
	}
}
