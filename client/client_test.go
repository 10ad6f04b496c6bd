package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

func payment(invoice, to string, cents int) client.Proposal {
	params := map[string]any{"invoice": invoice, "from": "ops", "to": to, "cents": cents}
	return client.Proposal{Action: "payment.send", Params: params, Key: invoice, Purpose: "invoices"}
}

// payer connects straight to the bed, unless config says otherwise.
func payer(t *testing.T, bed *testbed.Bed, config client.Config) *client.Client {
	t.Helper()
	if config.Token = bed.Token("payer"); config.Addr == "" {
		config.Addr = bed.GRPCAddr()
	}
	c, err := client.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

// only checks that err is the wanted outcome and no other. A nil want is an error with no outcome.
func only(t *testing.T, err, want error) {
	t.Helper()
	for _, outcome := range []error{client.ErrDenied, client.ErrWaiting, client.ErrUnknown, client.ErrDuplicate, client.ErrFailed, client.ErrPartial, client.ErrUndone} {
		if err == nil || errors.Is(err, outcome) != errors.Is(want, outcome) {
			t.Fatalf("got %v; want only the outcome %v", err, want)
		}
	}
}

func TestOutcomesAreToldApart(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{})
	c := payer(t, bed, client.Config{})
	for range 2 {
		if _, err := c.Execute(t.Context(), payment("1", "acme", 100)); err != nil {
			t.Fatal(err)
		}
	}
	again := payment("1", "acme", 100)
	again.Key = "another"
	bed.Bank.Fail(bank.Status(422), bank.LoseRequest)
	for _, step := range []struct {
		proposal client.Proposal
		want     error
	}{
		{again, client.ErrDuplicate},
		{payment("2", "blocked", 100), client.ErrDenied},
		{payment("3", "acme", 90000), client.ErrWaiting},
		{payment("4", "acme", 100), client.ErrFailed},
		{payment("5", "acme", 100), client.ErrUnknown},
	} {
		var options []client.ExecuteOption
		if errors.Is(step.want, client.ErrUnknown) {
			options = append(options, client.WaitUpTo(100*time.Millisecond))
		}
		intent, err := c.Execute(t.Context(), step.proposal, options...)
		if only(t, err, step.want); intent.GetId() == "" {
			t.Errorf("%v came without its intent", err)
		}
	}
	testbed.Eventually(t, "the lost request", func() bool { return len(bed.Bank.Requests()) == 3 })
	bed.Paid(1, 3)

	_, err := c.Execute(t.Context(), payment("6", "acme", -1))
	if only(t, err, nil); status.Code(err) != codes.InvalidArgument || client.AsCallError(err).Field == "" {
		t.Errorf("bad params: %+v", client.AsCallError(err))
	}
}

func TestProposeSendsNothingUntilExecuted(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{})
	c := payer(t, bed, client.Config{})
	intent, err := c.Propose(t.Context(), payment("1", "acme", 100))
	if err != nil || client.Final(intent) {
		t.Fatal(intent, err)
	}
	bed.Paid(0, 0)
	if _, err := c.ExecuteID(t.Context(), intent.GetId()); err != nil {
		t.Fatal(err)
	}
	bed.Paid(1, 1)
}

// wire is a way to the server that can be cut.
type wire struct {
	down  atomic.Bool
	conns sync.Map
}

func (w *wire) config(retryFor time.Duration) client.Config {
	return client.Config{RetryFor: retryFor, DialOptions: []grpc.DialOption{grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) {
		if w.down.Load() {
			return nil, io.ErrClosedPipe
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err == nil {
			w.conns.Store(conn, true)
		}
		return conn, err
	})}}
}

func (w *wire) cut() {
	for conn := range w.conns.Range {
		conn.(net.Conn).Close()
	}
}

// interrupted pays, and calls meanwhile while the bank has paid but not yet answered.
func interrupted(ctx context.Context, t *testing.T, bed *testbed.Bed, c *client.Client, meanwhile func()) error {
	release, result := make(chan struct{}), make(chan error, 1)
	bed.Bank.Fail(bank.HoldReply(release))
	go func() {
		_, err := c.Execute(ctx, payment("1", "acme", 100))
		result <- err
	}()
	testbed.Eventually(t, "the payment", func() bool { return len(bed.Bank.Payments()) == 1 })
	meanwhile()
	close(release)
	defer bed.Paid(1, 1)
	return <-result
}

func TestABrokenConnectionIsRetriedAndPaysOnce(t *testing.T) {
	t.Parallel()
	bed, w := testbed.New(t, testbed.Options{}), &wire{}
	if err := interrupted(t.Context(), t, bed, payer(t, bed, w.config(testbed.Patience)), w.cut); err != nil {
		t.Fatal(err)
	}
}

func TestNoAnswerAfterSendingIsUnknown(t *testing.T) {
	t.Parallel()
	bed, w := testbed.New(t, testbed.Options{}), &wire{}
	only(t, interrupted(t.Context(), t, bed, payer(t, bed, w.config(300*time.Millisecond)), func() {
		w.down.Store(true)
		w.cut()
	}), client.ErrUnknown)
}

func TestGivingUpAfterSendingIsUnknown(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	release := make(chan struct{})
	defer close(release)
	bed.Bank.Fail(bank.HoldReply(release))
	go func() {
		defer cancel()
		for ctx.Err() == nil && len(bed.Bank.Payments()) == 0 {
			time.Sleep(5 * time.Millisecond)
		}
	}()
	_, err := payer(t, bed, client.Config{}).Execute(ctx, payment("1", "acme", 100))
	if only(t, err, client.ErrUnknown); !errors.Is(err, context.Canceled) {
		t.Errorf("%v hides the cancellation", err)
	}
}

func TestARefusalAfterATryInDoubtIsStillUnknown(t *testing.T) {
	t.Parallel()
	bed, w := testbed.New(t, testbed.Options{}), &wire{}
	err := interrupted(t.Context(), t, bed, payer(t, bed, w.config(testbed.Patience)), func() {
		session, err := bed.Parts().Sessions.SignInByToken(t.Context(), bed.Token("payer"))
		if err == nil {
			_, err = bed.As("operator").Authority.RevokeToken(t.Context(), &remitv1.RevokeTokenRequest{TokenId: session.Actor.Token})
		}
		if err != nil {
			t.Error(err)
		}
		w.cut()
	})
	if only(t, err, client.ErrUnknown); status.Code(err) != codes.Unauthenticated {
		t.Errorf("the last try was not refused: %v", err)
	}
}

func TestAReplyTooLargeToReadIsUnknown(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{})
	tiny := grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(10))
	_, err := payer(t, bed, client.Config{RetryFor: -1, DialOptions: []grpc.DialOption{tiny}}).Execute(t.Context(), payment("1", "acme", 100))
	only(t, err, client.ErrUnknown)
	bed.Paid(1, 1)
}

func TestACallThatNeverLeftIsNotUnknown(t *testing.T) {
	t.Parallel()
	bed, w := testbed.New(t, testbed.Options{}), &wire{}
	w.down.Store(true)
	_, err := payer(t, bed, w.config(200*time.Millisecond)).Execute(t.Context(), payment("1", "acme", 100))
	if only(t, err, nil); status.Code(err) != codes.Unavailable {
		t.Error(err)
	}
	bed.Paid(0, 0)
}

func TestARateLimitIsWaitedOutWithinBounds(t *testing.T) {
	t.Parallel()
	limited := func(rate float64) *testbed.Bed {
		return testbed.New(t, testbed.Options{Configure: func(c *server.Config) { c.Limits.Rate = rate }})
	}
	for _, c := range []struct {
		rate     float64
		payments int
	}{{0.39, 2}, {0.0001, 1}} { // both allow a burst of one
		bed := limited(c.rate)
		agent := payer(t, bed, client.Config{RetryFor: testbed.Patience})
		if _, err := agent.Execute(t.Context(), payment("1", "acme", 100)); err != nil {
			t.Fatal(err)
		}
		if _, err := agent.Execute(t.Context(), payment("2", "acme", 100)); err != nil {
			if only(t, err, nil); client.AsCallError(err).RetryAfter < time.Hour {
				t.Errorf("gave up on %v", err)
			}
		}
		bed.Paid(c.payments, c.payments)
	}
}

// tapped counts the messages that a stream receives.
type tapped struct {
	grpc.ClientStream
	received *atomic.Int32
}

func (s tapped) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	if err == nil {
		s.received.Add(1)
	}
	return err
}

func TestWaitOutlivesItsConnection(t *testing.T) {
	t.Parallel()
	bed, w := testbed.New(t, testbed.Options{}), &wire{}
	config, received := w.config(testbed.Patience), new(atomic.Int32)
	config.DialOptions = append(config.DialOptions, grpc.WithStreamInterceptor(
		func(ctx context.Context, d *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, o ...grpc.CallOption) (grpc.ClientStream, error) {
			stream, err := open(ctx, d, cc, method, o...)
			return tapped{stream, received}, err
		}))
	c := payer(t, bed, config)
	intent, err := c.Execute(t.Context(), payment("1", "acme", 90000))
	only(t, err, client.ErrWaiting)
	result := make(chan error, 1)
	go func() {
		_, err := c.Wait(t.Context(), intent.GetId())
		result <- err
	}()
	testbed.Eventually(t, "the first stream", func() bool { return received.Load() > 0 })
	w.cut()
	bed.As("approver-a").Approve(intent)
	bed.As("approver-b").Approve(intent)
	if err := <-result; err != nil {
		t.Fatal(err)
	}
	bed.Paid(1, 1)
}
