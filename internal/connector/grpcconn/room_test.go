package grpcconn_test

import (
	"context"
	"strings"
	"testing"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/tests/conntest"
)

func TestALargeReplyIsReadOnlyWithRoom(t *testing.T) {
	_, c := serve(t, connector.TLS{})
	conntest.ReadsOnlyWithRoom(t, func(ctx context.Context) (connector.Reply, error) {
		return c.Read(ctx, env, payload(strings.Repeat("1", conntest.LargeReply)))
	})
}
