package mcpconn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
)

// body is what an action's expressions see of an answer. isError is always there, since an absent field would be an error to them.
type body struct {
	Content    []json.RawMessage `json:"content"`
	Structured json.RawMessage   `json:"structuredContent,omitempty"`
	IsError    bool              `json:"isError"`
	// Code is that of a JSON-RPC error, and zero otherwise.
	Code int64 `json:"code,omitempty"`
}

// reply judges a call that may have left. No error of a tool or of the protocol shows that the tool
// did nothing: a server may answer "invalid params" when it is the tool's output that is invalid.
func (x *exchange) reply(ctx context.Context, use *connector.Use) connector.Reply {
	response := x.response.Load()
	status := int(x.status.Load())
	if response == nil {
		return unanswered(ctx, status)
	}
	answer := body{}
	outcome := intent.OutcomeUnknown
	message := "the tool reported an error, which does not show that it did nothing"
	if failure, ok := errors.AsType[*jsonrpc.Error](response.Error); ok {
		text, _ := json.Marshal(map[string]string{"type": "text", "text": failure.Message}) // only strings
		answer = body{Content: []json.RawMessage{text}, IsError: true, Code: failure.Code}
		message = fmt.Sprintf("the server answered with error %d, which does not show that the tool did nothing", failure.Code)
	} else if response.Error != nil { // made up by the SDK, for a stream that ended
		return unanswered(ctx, status)
	} else if answer, ok = readResult(response.Result); !ok {
		reply := connector.Unknown("the tool asked for input, or answered with something other than a finished result")
		reply.ServerError = true
		return reply
	} else if !answer.IsError {
		outcome = intent.OutcomeSucceeded
		message = "the tool answered"
	}
	encoded, _ := json.Marshal(answer) // it was read from JSON
	return use.Conceal(connector.Reply{Reply: intent.Reply{Outcome: outcome, Message: message, ServerError: answer.IsError, Body: encoded}, Answered: true})
}

func readResult(raw json.RawMessage) (body, bool) {
	var result struct {
		body
		Type string `json:"resultType"`
	}
	if json.Unmarshal(raw, &result) != nil || result.Type != "" && result.Type != "complete" || result.Content == nil && result.Structured == nil {
		return body{}, false
	}
	return body{Content: append([]json.RawMessage{}, result.Content...), Structured: result.Structured, IsError: result.IsError}, true
}

// unanswered judges a call that got no MCP response, by its HTTP status if it has one.
func unanswered(ctx context.Context, status int) connector.Reply {
	reply := connector.Unknown(fmt.Sprintf("no reply: the stream ended, or held more than %d MiB or what is not MCP", connector.MaxReplyBytes>>20))
	if connector.Expired(ctx) != nil {
		reply.Message = "no reply: the call timed out or was cancelled"
	}
	if status >= http.StatusMultipleChoices {
		reply.Message = fmt.Sprintf("the target answered %d %s", status, http.StatusText(status))
	}
	switch status {
	case 0:
	case http.StatusTooManyRequests:
		reply.Outcome = intent.OutcomeRetry
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestEntityTooLarge:
		reply.Outcome = intent.OutcomeRefused
	default:
		reply.ServerError = true // the server has the request, so no passing of time shows that it did not act
	}
	return reply
}
