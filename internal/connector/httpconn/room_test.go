package httpconn_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/tests/conntest"
)

func TestALargeReplyIsReadOnlyWithRoom(t *testing.T) {
	for _, protocol := range []string{"http", "h2"} {
		f := serve(t, protocol, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/known" {
				w.Header().Set("Content-Length", fmt.Sprint(conntest.LargeReply))
			}
			fmt.Fprint(w, strings.Repeat("1", conntest.LargeReply))
		})
		for _, length := range []string{"/known", "/unknown"} {
			conntest.ReadsOnlyWithRoom(t, func(ctx context.Context) (connector.Reply, error) {
				return f.Read(ctx, env, request("GET", length, ""))
			})
		}
	}
}
