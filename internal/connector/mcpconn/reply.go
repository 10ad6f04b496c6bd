package mcpconn

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/mcpconn/mcpclient"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
)

// maxParsedCost is what a reply over connector.MaxReplyBytes may cost to parse. Long strings keep within it.
const maxParsedCost = 64 * memory.MiB

// judge says what became of a call that may have left. No error of a tool or of the protocol shows that the
// tool did nothing: a server may answer "invalid params" when it is the tool's output that is invalid.
func (v *visit) judge(ctx context.Context, answer mcpclient.Answer, limit int) connector.Reply {
	// The latest revision sends some JSON-RPC errors with these two. Any other status speaks for itself.
	carriesError := answer.Status < http.StatusMultipleChoices || answer.Status == http.StatusBadRequest || answer.Status == http.StatusNotFound
	switch {
	case errors.Is(answer.Err, mcpclient.ErrTooLarge):
		return unusable(fmt.Sprintf("the reply is larger than %d MiB", limit>>20))
	case answer.Size > connector.MaxReplyBytes && memory.JSONCost(answer.Result) > maxParsedCost:
		return unusable(fmt.Sprintf("the reply is larger than %d MiB, and has too many parts for that size", connector.MaxReplyBytes>>20))
	case answer.Error != nil && carriesError:
		return v.finished(errorResult(answer.Error), fmt.Sprintf("the server answered with error %d, which does not show that the tool did nothing", answer.Error.Code))
	case answer.Result == nil:
		return v.unanswered(ctx, answer)
	}
	result, ok := readResult(answer.Result)
	if !ok {
		return unusable("the tool asked for input, or answered with something other than a finished result")
	}
	return v.finished(result, "the tool reported an error, which does not show that it did nothing")
}

// finished is the reply for a whole answer. ifError is its message if that is an error.
func (v *visit) finished(r result, ifError string) connector.Reply {
	reply := intent.Reply{Outcome: intent.OutcomeSucceeded, Message: "the tool answered"}
	if r.IsError {
		reply = intent.Reply{Outcome: intent.OutcomeUnknown, Message: ifError, ServerError: true, ReportedError: true, Said: v.said(r.words())}
	}
	reply.Body = r.body()
	return v.use.Conceal(connector.Reply{Reply: reply, Answered: true, Meta: v.use.Body(r.ownMeta())})
}

// unusable is the reply for an answer that cannot be judged. The server has the request, so no passing of
// time shows that it did not act.
func unusable(message string) connector.Reply {
	reply := connector.Unknown(message)
	reply.ServerError = true
	return reply
}

// unanswered judges a call that got no MCP response, by its HTTP status if it has one.
func (v *visit) unanswered(ctx context.Context, answer mcpclient.Answer) connector.Reply {
	reply := connector.Unknown(v.use.Redact(answer.Describe()))
	if answer.Status < http.StatusMultipleChoices {
		reply.Message = "no reply: " + reply.Message
		if connector.Expired(ctx) != nil {
			reply.Message = "no reply: the call timed out or was cancelled"
		}
	}
	reply.Said = v.saidIn(answer)
	reply.RetryAfter = answer.RetryAfter
	switch answer.Status {
	case 0:
	case http.StatusTooManyRequests:
		reply.Outcome = intent.OutcomeRetry
		reply.Busy = true
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestEntityTooLarge:
		reply.Outcome = intent.OutcomeRefused
	default:
		reply.ServerError = true
	}
	if v.lapsed(answer) {
		reply.MarkLapsed()
	}
	return reply
}

func (v *visit) lapsed(answer mcpclient.Answer) bool {
	return answer.Status == http.StatusUnauthorized && v.wire.lapsed.Load()
}
