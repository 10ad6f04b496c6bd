package mcpconn

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
)

// pushback is the last answer in which a server asked for fewer calls, or for a new token. A call is several requests, of
// which any can meet that, and the SDK's errors keep neither status nor headers.
type pushback = atomic.Pointer[intent.Reply]

type pushbackKey struct{}

// callHeeding is call, with what the server said about its rate or the token.
func (c *mcpConnector) callHeeding(ctx context.Context, env connector.Envelope, req connector.Request) (connector.Reply, error) {
	var heard pushback
	reply, err := c.call(context.WithValue(ctx, pushbackKey{}, &heard), env, req)
	answer := heard.Load()
	switch {
	case answer == nil:
	case err != nil:
		err = &connector.ReplyError{Reply: *answer}
	default:
		reply.RetryAfter = answer.RetryAfter
		if answer.TokenLapsed && reply.Status == answer.Status {
			reply.MarkLapsed()
		}
	}
	return reply, err
}

func notePushback(ctx context.Context, response *http.Response, lapsed bool) {
	heard, ok := ctx.Value(pushbackKey{}).(*pushback)
	wait := connector.RetryAfter(response.Header, time.Now())
	if ok && (lapsed || response.StatusCode == http.StatusTooManyRequests || (response.StatusCode >= http.StatusBadRequest && wait > 0)) {
		heard.Store(&intent.Reply{Status: response.StatusCode, RetryAfter: wait, TokenLapsed: lapsed, Message: "the target answered " + strconv.Itoa(response.StatusCode)})
	}
}
