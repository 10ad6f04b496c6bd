package testbed

import (
	"context"
	"slices"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// Caller is the API as one token's holder. Its own methods fail the test on an error.
type Caller struct {
	grpc.ClientConnInterface
	Intents   remitv1.IntentServiceClient
	Authority remitv1.AuthorityServiceClient
	Audit     remitv1.AuditServiceClient
	Exchange  remitv1.ExchangeServiceClient
	Identity  remitv1.IdentityServiceClient
	Review    remitv1.ReviewServiceClient
	bed       *Bed
}

// As calls this replica as a principal of the bundle.
func (r *Replica) As(principal string) *Caller { return r.With(r.bed.Token(principal)) }

// With calls this replica with a token.
func (r *Replica) With(token string) *Caller {
	conn := bearer{conn: r.Conn, token: token}
	return &Caller{
		ClientConnInterface: conn, bed: r.bed, Exchange: remitv1.NewExchangeServiceClient(conn),
		Intents: remitv1.NewIntentServiceClient(conn), Authority: remitv1.NewAuthorityServiceClient(conn), Audit: remitv1.NewAuditServiceClient(conn),
		Identity: remitv1.NewIdentityServiceClient(conn), Review: remitv1.NewReviewServiceClient(conn),
	}
}

type bearer struct {
	conn  *grpc.ClientConn
	token string
}

func (b bearer) signed(ctx context.Context) context.Context {
	if b.token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+b.token)
}

func (b bearer) Invoke(ctx context.Context, method string, args, reply any, options ...grpc.CallOption) error {
	return b.conn.Invoke(b.signed(ctx), method, args, reply, options...)
}

func (b bearer) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return b.conn.NewStream(b.signed(ctx), desc, method, options...)
}

// Payment proposes to pay an invoice from account ops, under the invoice's name as its key.
func Payment(invoice string, cents int64) *remitv1.Proposal {
	return &remitv1.Proposal{Action: "payment.send", IdempotencyKey: invoice, Params: &structpb.Struct{Fields: map[string]*structpb.Value{
		"invoice": structpb.NewStringValue(invoice),
		"from":    structpb.NewStringValue("ops"),
		"to":      structpb.NewStringValue("acme"),
		"cents":   structpb.NewNumberValue(float64(cents)),
	}}}
}

// Executing is the request to propose and execute.
func Executing(p *remitv1.Proposal, wait time.Duration) *remitv1.ExecuteRequest {
	return &remitv1.ExecuteRequest{Subject: &remitv1.ExecuteRequest_Proposal{Proposal: p}, Wait: durationpb.New(wait)}
}

// ExecutingID is the request to execute a stored intent.
func ExecutingID(id string, wait time.Duration) *remitv1.ExecuteRequest {
	return &remitv1.ExecuteRequest{Subject: &remitv1.ExecuteRequest_IntentId{IntentId: id}, Wait: durationpb.New(wait)}
}

type withIntent interface{ GetIntent() *remitv1.Intent }

func (c *Caller) intent(resp withIntent, err error) *remitv1.Intent {
	c.bed.t.Helper()
	c.bed.must(err)
	return resp.GetIntent()
}

// Propose proposes.
func (c *Caller) Propose(p *remitv1.Proposal) *remitv1.Intent {
	c.bed.t.Helper()
	return c.intent(c.Intents.Propose(c.bed.t.Context(), &remitv1.ProposeRequest{Proposal: p}))
}

// Execute proposes, executes, and waits until the intent is at rest.
func (c *Caller) Execute(p *remitv1.Proposal) *remitv1.Intent {
	c.bed.t.Helper()
	return c.intent(c.Intents.Execute(c.bed.t.Context(), Executing(p, Patience)))
}

// Start proposes and executes, and does not wait.
func (c *Caller) Start(p *remitv1.Proposal) *remitv1.Intent {
	c.bed.t.Helper()
	return c.intent(c.Intents.Execute(c.bed.t.Context(), Executing(p, 0)))
}

// ExecuteID executes a stored intent and waits at most so long.
func (c *Caller) ExecuteID(id string, wait time.Duration) *remitv1.Intent {
	c.bed.t.Helper()
	return c.intent(c.Intents.Execute(c.bed.t.Context(), ExecutingID(id, wait)))
}

// Approve approves an intent's digest.
func (c *Caller) Approve(in *remitv1.Intent) *remitv1.Intent {
	c.bed.t.Helper()
	return c.intent(c.Intents.Approve(c.bed.t.Context(), &remitv1.ApproveRequest{IntentId: in.GetId(), Digest: in.GetDigest()}))
}

// Get reads an intent.
func (c *Caller) Get(id string) *remitv1.Intent {
	c.bed.t.Helper()
	return c.intent(c.Intents.GetIntent(c.bed.t.Context(), &remitv1.GetIntentRequest{IntentId: id}))
}

// Await waits until an intent is in a state, and fails at once if it ends in another.
func (c *Caller) Await(id string, state remitv1.State) (in *remitv1.Intent) {
	c.bed.t.Helper()
	Eventually(c.bed.t, id+" to be "+state.String(), func() bool {
		in = c.Get(id)
		return in.GetState() == state || in.GetState() >= remitv1.State_STATE_SUCCEEDED
	})
	return Is(c.bed.t, in, state)
}

// Receipts reads the first page of an intent's receipts.
func (c *Caller) Receipts(id string) []*remitv1.Receipt {
	c.bed.t.Helper()
	resp, err := c.Audit.ListReceipts(c.bed.t.Context(), &remitv1.ListReceiptsRequest{IntentId: id})
	c.bed.must(err)
	return resp.GetReceipts()
}

// Is fails the test unless the intent is in the state and has each of the reasons.
func Is(t testing.TB, in *remitv1.Intent, state remitv1.State, reasons ...string) *remitv1.Intent {
	t.Helper()
	if in.GetState() != state || slices.ContainsFunc(reasons, func(code string) bool { return !Has(in, code) }) {
		t.Fatalf("the intent is %v with %v; want %v with %v", in.GetState(), in.GetReasons(), state, reasons)
	}
	return in
}

// Has reports whether the intent has a reason with this code.
func Has(in *remitv1.Intent, code string) bool {
	return slices.ContainsFunc(in.GetReasons(), func(r *remitv1.Reason) bool { return r.GetCode() == code })
}

// Refused fails the test unless err has this code and this reason. It returns the ErrorInfo.
func Refused(t testing.TB, err error, code codes.Code, reason string) *errdetails.ErrorInfo {
	t.Helper()
	st := status.Convert(err)
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && st.Code() == code && info.GetReason() == reason {
			return info
		}
	}
	t.Fatalf("got %v with %v; want %v with %s", err, st.Details(), code, reason)
	return nil
}
