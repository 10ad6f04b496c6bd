package mcpconn_test

import (
	"context"
	"strings"
	"testing"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/tests/conntest"
)

func TestALargeReplyIsReadOnlyWithRoom(t *testing.T) {
	c, _ := serve(t, true, nil)
	conntest.ReadsOnlyWithRoom(t, func(ctx context.Context) (connector.Reply, error) {
		return c.Read(ctx, connector.Envelope{}, echo(`{"text":"`+strings.Repeat("x", conntest.LargeReply)+`"}`))
	})
}
