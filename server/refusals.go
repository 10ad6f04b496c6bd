package server

import (
	"context"
	"net"
	"strings"
	"sync/atomic"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/plaintext"
	"github.com/remit/remit/internal/refusal"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// A refused request leaves no receipt, or strangers could fill the log. Those that a security team asks
// about are counted instead, and logged at a bounded rate.

const refusedSignIn = "sign_in"

// refusalKinds lists the methods whose refusals are noted. A failed sign-in is noted for any.
var refusalKinds = map[string]string{
	remitv1.IntentService_Approve_FullMethodName: "approval",
	remitv1.IntentService_Reject_FullMethodName:  "approval",
	remitv1.IntentService_Resolve_FullMethodName: "approval",

	remitv1.AuthorityService_ApplyBundle_FullMethodName:   "change",
	remitv1.AuthorityService_StartShadow_FullMethodName:   "change",
	remitv1.AuthorityService_StopShadow_FullMethodName:    "change",
	remitv1.AuthorityService_Delegate_FullMethodName:      "change",
	remitv1.AuthorityService_RevokeGrant_FullMethodName:   "change",
	remitv1.AuthorityService_Freeze_FullMethodName:        "change",
	remitv1.AuthorityService_Thaw_FullMethodName:          "change",
	remitv1.AuthorityService_CreateToken_FullMethodName:   "change",
	remitv1.AuthorityService_RevokeToken_FullMethodName:   "change",
	remitv1.IdentityService_EnrolPasskey_FullMethodName:   "change",
	remitv1.IdentityService_ConfirmPasskey_FullMethodName: "change",
	remitv1.IdentityService_RevokePasskey_FullMethodName:  "change",
	remitv1.AuditService_CloseBreak_FullMethodName:        "change",
	remitv1.AuditService_FinishRestore_FullMethodName:     "change",
	remitv1.AuditService_Erase_FullMethodName:             "change",
	remitv1.AuditService_Acknowledge_FullMethodName:       "change",

	remitv1.AuditService_Export_FullMethodName: "export",
}

// refusalLog paces the lines of one kind, so that a flood of one cannot hide another.
type refusalLog struct {
	pace     *rate.Limiter
	unlogged atomic.Int64
}

func newRefusalLogs() map[string]*refusalLog {
	const perSecond, burst = 1, 20
	logs := map[string]*refusalLog{refusedSignIn: {pace: rate.NewLimiter(perSecond, burst)}}
	for _, kind := range refusalKinds {
		logs[kind] = &refusalLog{pace: rate.NewLimiter(perSecond, burst)}
	}
	return logs
}

// noteRefusal leaves out the message, which may quote what the caller sent.
func (s *Server) noteRefusal(ctx context.Context, method string, refused *refusal.Error) {
	kind := refusalKinds[method]
	if refused.Kind == refusal.Unauthenticated {
		kind = refusedSignIn
	}
	if kind == "" || refused.Kind == refusal.Unavailable || refused.Kind == refusal.Exhausted {
		return
	}
	s.replica.Metrics.Refused(kind, string(refused.Code))
	log := s.refusals[kind]
	if !log.pace.Allow() {
		log.unlogged.Add(1)
		return
	}
	signedIn, _ := ctx.Value(sessionKey{}).(access.Session)
	s.log.Warn("a request was refused", "kind", kind, "reason", refused.Code, "method", plaintext.Printable(method, 100),
		"principal", signedIn.Actor.ID, "credential", signedIn.Actor.Credential(), "from", remoteAddr(ctx), "unlogged", log.unlogged.Swap(0))
}

// forwardedFor is where the HTTP port says whom it is calling for. It adds that last, after what the client claims.
const forwardedFor = "x-forwarded-for"

// remoteAddr is the caller's IP address.
func remoteAddr(ctx context.Context) string {
	hops := strings.Join(metadata.ValueFromIncomingContext(ctx, forwardedFor), ",")
	addr := strings.TrimSpace(hops[strings.LastIndex(hops, ",")+1:])
	if p, ok := peer.FromContext(ctx); ok && p.Addr.Network() != innerNetwork {
		addr = p.Addr.String()
	}
	if host, _, err := net.SplitHostPort(addr); err == nil {
		addr = host
	}
	return plaintext.Printable(addr, 100)
}
