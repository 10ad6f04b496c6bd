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

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/ledger"
)

const errorDomain = "remit"

var kindCodes = map[kernel.Kind]codes.Code{
	kernel.Invalid:         codes.InvalidArgument,
	kernel.Unauthenticated: codes.Unauthenticated,
	kernel.Forbidden:       codes.PermissionDenied,
	kernel.NotFound:        codes.NotFound,
	kernel.Exists:          codes.AlreadyExists,
	kernel.Precondition:    codes.FailedPrecondition,
	kernel.Exhausted:       codes.ResourceExhausted,
	kernel.Unavailable:     codes.Unavailable,
}

// status says to a caller what it may know about an error. The rest goes to the log.
func (s *Server) status(ctx context.Context, method string, err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*kernel.Error](err); ok {
		return detailed(kindCodes[refusal.Kind], refusal)
	}
	if refusal, ok := errors.AsType[*intent.Refusal](err); ok {
		return detailed(codes.FailedPrecondition, &kernel.Error{Reason: refusal.Reason})
	}
	if ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	}
	if errors.Is(err, ledger.ErrLocked) {
		s.log.Warn("a call met a row that stays locked", "method", method, "error", err)
		return detailed(codes.Unavailable, &kernel.Error{Reason: authority.Reason{
			Code: kernel.Contended, Message: "another transaction in the database keeps a row locked that this request needs; send the same request again",
		}})
	}
	if errors.Is(err, ledger.ErrUnavailable) {
		s.outage.Do(func() { s.log.Warn("a call found no database", "method", method, "error", err) })
		return detailed(codes.Unavailable, &kernel.Error{Reason: authority.Reason{
			Code: "DATABASE_UNAVAILABLE", Message: "the database is unavailable, and the request may or may not have been stored; send the same request again",
		}})
	}
	if _, ok := status.FromError(err); ok {
		return err
	}
	s.log.Error("a call failed", "method", method, "error", err)
	return detailed(codes.Internal, &kernel.Error{Reason: authority.Reason{Code: "INTERNAL", Message: "an internal error; the server's log has the cause"}})
}

// maxMessage keeps a status within the header limits of proxies and clients.
const maxMessage = 4096

func detailed(code codes.Code, e *kernel.Error) error {
	message := e.Message
	if len(message) > maxMessage {
		message = message[:maxMessage] + " ..."
	}
	message, field := strings.ToValidUTF8(message, "\uFFFD"), strings.ToValidUTF8(e.Field[:min(len(e.Field), 256)], "\uFFFD")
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
