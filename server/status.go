package server

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

const errorDomain = "remit"

var kindCodes = map[refusal.Kind]codes.Code{
	refusal.Invalid:         codes.InvalidArgument,
	refusal.Unauthenticated: codes.Unauthenticated,
	refusal.Forbidden:       codes.PermissionDenied,
	refusal.NotFound:        codes.NotFound,
	refusal.Exists:          codes.AlreadyExists,
	refusal.Precondition:    codes.FailedPrecondition,
	refusal.Exhausted:       codes.ResourceExhausted,
	refusal.Unavailable:     codes.Unavailable,
}

// status says to a caller what it may know about an error. The rest goes to the log.
func (s *Server) status(ctx context.Context, method string, err error) error {
	if err == nil {
		return nil
	}
	refused := refusal.Of(err)
	if wrong, ok := errors.AsType[*intent.Refusal](err); ok && refused == nil {
		refused = refusal.New(refusal.Precondition, wrong.Code, "%s", wrong.Message)
	}
	if refused != nil {
		s.noteRefusal(ctx, method, refused)
		return statusOf(refused)
	}
	if errors.Is(err, ledger.ErrChainBroken) {
		return statusOf(refusal.New(refusal.Precondition, refusal.LogDamaged, "%v", ledger.ErrChainBroken))
	}
	if ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	}
	if errors.Is(err, ledger.ErrLocked) {
		s.log.Warn("a call met a row that stays locked", "method", method, "error", err)
		return statusOf(errLocked)
	}
	if errors.Is(err, ledger.ErrUnavailable) {
		s.outage.Do(func() { s.log.Warn("a call found no database", "method", method, "error", err) })
		return statusOf(errNoDatabase)
	}
	if _, ok := status.FromError(err); ok {
		return err
	}
	s.log.Error("a call failed", "method", method, "error", err)
	return detailed(codes.Internal, &refusal.Error{Code: refusal.Internal, Message: "an internal error; the server's log has the cause"})
}

var (
	errLocked = refusal.New(refusal.Unavailable, refusal.Contended,
		"another transaction in the database keeps a row locked that this request needs; send the same request again")
	errNoDatabase = refusal.New(refusal.Unavailable, refusal.DatabaseUnavailable,
		"the database is unavailable, and the request may or may not have been stored; send the same request again")
)

func statusOf(refused *refusal.Error) error { return detailed(kindCodes[refused.Kind], refused) }

// maxMessage keeps a status within the header limits of proxies and clients.
const maxMessage = 4096

func detailed(code codes.Code, e *refusal.Error) error {
	message := e.Message
	if len(message) > maxMessage {
		message = message[:maxMessage] + " ..."
	}
	message = strings.ToValidUTF8(message, "\uFFFD")
	field := strings.ToValidUTF8(e.Field[:min(len(e.Field), 256)], "\uFFFD")
	info := &errdetails.ErrorInfo{Domain: errorDomain, Reason: string(e.Code)}
	details := []protoadapt.MessageV1{info}
	if field != "" {
		info.Metadata = map[string]string{"field": field}
		details = append(details, &errdetails.BadRequest{FieldViolations: []*errdetails.BadRequest_FieldViolation{{Field: field, Reason: string(e.Code)}}})
	}
	if e.RetryAfter > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(e.RetryAfter)})
	}
	st, err := status.New(code, message).WithDetails(details...)
	if err != nil {
		return status.Error(code, message)
	}
	return st.Err()
}
