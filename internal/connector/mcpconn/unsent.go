package mcpconn

import (
	"errors"
	"fmt"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/lasting"
	"github.com/remit/remit/internal/connector/mcpconn/mcpclient"
	"github.com/remit/remit/internal/intent"
)

// explain turns what kept a call from being sent into an error without credentials. If the server said
// something, or the call has only to wait, that is a *connector.ReplyError.
func (v *visit) explain(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, lasting.ErrLost) {
		return err // Remit's own words, which hold no credential
	}
	if start, ok := errors.AsType[*mcpclient.StartError](err); ok {
		err = fmt.Errorf("%w; its standard error began %.300q", err, v.use.Redact(start.Stderr))
	}
	err = v.use.Error(err)
	// Waiting uses up none of an intent's attempts.
	if errors.Is(err, lasting.ErrBusy) || errors.Is(err, mcpclient.ErrNotAnswering) {
		return &connector.ReplyError{Reply: intent.Reply{Busy: true, Message: err.Error()}}
	}
	failure, ok := errors.AsType[*mcpclient.Failure](err)
	if !ok || failure.Answer.Err != nil {
		return err
	}
	answer := failure.Answer
	return &connector.ReplyError{Reply: intent.Reply{
		Message: err.Error(), Said: v.saidIn(answer),
		Status: answer.Status, Busy: answer.RetryAfter > 0, RetryAfter: answer.RetryAfter, TokenLapsed: v.lapsed(answer),
	}}
}

// notSent is the reply for an attempt with which no tool ran.
func notSent(err error) connector.Reply {
	reply := connector.NotSent(err)
	if refusal, ok := errors.AsType[*connector.ReplyError](err); ok {
		reply.Said = refusal.Said
	}
	if errors.Is(err, lasting.ErrLost) {
		reply.Outcome = intent.OutcomeRefused
	}
	if lost, ok := errors.AsType[*lasting.LostError](err); ok {
		reply.LostSession = lost.Session
	}
	return reply
}
