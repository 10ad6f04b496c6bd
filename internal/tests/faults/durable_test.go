package faults_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/tests/pgproxy"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// newReplicatedRig is a rig whose Postgres has a synchronous standby.
func newReplicatedRig(t *testing.T, settings map[string]string, edits ...tb.Edit) (*rig, *pgtest.Pair) {
	pair := pgtest.NewPair(t, settings)
	r := &rig{t: t, direct: pair.URL(), proxy: pgproxy.Start(t, pair.URL())}
	r.Bed = tb.New(t, tb.Options{DatabaseURL: r.proxy.URL()}, edits...)
	r.payer = r.As("payer")
	return r, pair
}

func errOf[Response any](_ Response, err error) error { return err }

type namedCall struct {
	name string
	call func(context.Context) error
}

// changesAndTheirEchoes makes each kind of change, and then each read that would show it.
func (r *rig) changesAndTheirEchoes() []namedCall {
	operator, auditor, approver := r.As("operator"), r.As("auditor"), r.As("approver-a")
	id := r.payer.Propose(tb.Payment("cancelled", 100)).GetId()
	large, other := r.payer.Propose(tb.Payment("approved", 60000)), r.payer.Propose(tb.Payment("rejected", 60000))
	token, err := operator.Authority.CreateToken(r.t.Context(), &remitv1.CreateTokenRequest{Principal: "stranger"})
	if err != nil {
		r.t.Fatal(err)
	}
	return []namedCall{
		{"Cancel", func(ctx context.Context) error {
			return errOf(r.payer.Intents.Cancel(ctx, &remitv1.CancelRequest{IntentId: id}))
		}},
		{"GetIntent", func(ctx context.Context) error {
			return errOf(r.payer.Intents.GetIntent(ctx, &remitv1.GetIntentRequest{IntentId: id}))
		}},
		{"ListIntents", func(ctx context.Context) error {
			return errOf(auditor.Intents.ListIntents(ctx, &remitv1.ListIntentsRequest{}))
		}},
		{"ListReceipts", func(ctx context.Context) error {
			return errOf(auditor.Audit.ListReceipts(ctx, &remitv1.ListReceiptsRequest{IntentId: id}))
		}},
		{"GetCheckpoint", func(ctx context.Context) error {
			return errOf(auditor.Audit.GetCheckpoint(ctx, &remitv1.GetCheckpointRequest{}))
		}},
		{"Propose", func(ctx context.Context) error {
			return errOf(r.payer.Intents.Propose(ctx, &remitv1.ProposeRequest{Proposal: tb.Payment("proposed", 100)}))
		}},
		{"Approve", func(ctx context.Context) error {
			return errOf(approver.Intents.Approve(ctx, &remitv1.ApproveRequest{IntentId: large.GetId(), Digest: large.GetDigest()}))
		}},
		{"Reject", func(ctx context.Context) error {
			return errOf(approver.Intents.Reject(ctx, &remitv1.RejectRequest{IntentId: other.GetId()}))
		}},
		{"Freeze", func(ctx context.Context) error {
			return errOf(operator.Authority.Freeze(ctx, &remitv1.FreezeRequest{Principal: "stranger"}))
		}},
		{"RevokeGrant", func(ctx context.Context) error {
			return errOf(operator.Authority.RevokeGrant(ctx, &remitv1.RevokeGrantRequest{Grant: "pay-invoices"}))
		}},
		{"RevokeToken", func(ctx context.Context) error {
			return errOf(operator.Authority.RevokeToken(ctx, &remitv1.RevokeTokenRequest{TokenId: token.GetTokenId()}))
		}},
		{"ListGrants", func(ctx context.Context) error {
			return errOf(operator.Authority.ListGrants(ctx, &remitv1.ListGrantsRequest{}))
		}},
	}
}

func TestP9NothingIsAnsweredThatTheStandbyLacks(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"on", "local"} {
		t.Run("synchronous_commit="+level, func(t *testing.T) {
			t.Parallel()
			r, pair := newReplicatedRig(t, map[string]string{"synchronous_commit": level, "client_min_messages": "error"})
			calls := r.changesAndTheirEchoes()
			pair.CutStandby()
			stop := pair.CancelWaits()
			for _, c := range calls {
				for _, try := range []string{"first", "repeated"} {
					if err := c.call(t.Context()); status.Code(err) != codes.Unavailable {
						t.Errorf("with no standby, the %s %s gives %v", try, c.name, err)
					}
				}
			}
			if ready := probe(t, r.Replica, "/readyz"); ready != 503 {
				t.Errorf("with no standby, /readyz is %d", ready)
			}
			stop()
			pair.RejoinStandby()
			for _, c := range calls {
				persist(t, func() (bool, error) { return true, c.call(t.Context()) })
			}
			r.end()
		})
	}
}

// A replica that had believed the lost change would take the one that gets its number for known.
func TestP9ALostChangeOfAuthorityDoesNotHideTheNext(t *testing.T) {
	t.Parallel()
	r, pair := newReplicatedRig(t, nil)
	operator := r.Token("operator")
	pair.CutStandby()
	stop := pair.CancelWaits()
	_, _ = r.With(operator).Authority.CreateToken(t.Context(), &remitv1.CreateTokenRequest{Principal: "stranger"})
	_, _ = r.With(operator).Authority.ListTokens(t.Context(), &remitv1.ListTokensRequest{})
	stop()
	pair.FailOver()

	r.direct = pair.URL()
	if _, err := r.other().With(operator).Authority.RevokeGrant(t.Context(), &remitv1.RevokeGrantRequest{Grant: "pay-invoices"}); err != nil {
		t.Fatal(err)
	}
	r.proxy.PointAt(pair.URL())
	tb.Is(t, r.execute(tb.Payment("a", 100)), denied)
	r.Paid(0, 0)
	r.end()
}

func TestP9AnAttemptThatTheStandbyLacksIsNotSent(t *testing.T) {
	t.Parallel()
	r, pair := newReplicatedRig(t, nil)
	pair.CutStandby()
	stop := pair.CancelWaits()
	_, err := r.payer.Intents.Execute(t.Context(), tb.Executing(tb.Payment("a", 100), 5*time.Second))
	tb.Refused(t, err, codes.Unavailable, "DATABASE_UNAVAILABLE")
	stop()
	pair.FailOver()
	r.proxy.PointAt(pair.URL())
	tb.Is(t, r.execute(tb.Payment("a", 100)), succeeded)
	r.Paid(1, 1)
	r.end()
}
