package connector_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
)

// fetched is a credential that has to be asked for at each call.
type fetched func(ctx context.Context, use *connector.Use) (string, error)

func (f fetched) Present(ctx context.Context, use *connector.Use, request connector.Outgoing) error {
	token, err := f(ctx, use)
	if err != nil {
		return err
	}
	use.Hide(token)
	connector.DefaultHeader(request.Header, "Authorization", "Bearer "+token)
	return nil
}

func TestTheFirstCredentialWinsAndAllAreRedacted(t *testing.T) {
	use := connector.Secrets{}.Use()
	header := http.Header{}
	err := use.Present(t.Context(), connector.Outgoing{Header: header},
		fetched(func(context.Context, *connector.Use) (string, error) { return "fresh-token", nil }),
		connector.Headers{"Authorization": "Bearer stale-token", "Team": "billing"})
	if err != nil || header.Get("Authorization") != "Bearer fresh-token" || header.Get("Team") != "billing" {
		t.Errorf("got %v, %v", header, err)
	}
	if got := use.Redact("fresh-token stale-token billing"); got != "[redacted] [redacted] billing" {
		t.Errorf("got %q", got)
	}
}

func TestACredentialThatCannotBeHadMeansNeverSent(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	failing := fetched(func(ctx context.Context, use *connector.Use) (string, error) {
		use.Hide("client-secret")
		return "", fmt.Errorf("signing in with client-secret: %w", ctx.Err())
	})
	reply := connector.NotSent(connector.Secrets{}.Use().Present(ctx, connector.Outgoing{Header: http.Header{}}, failing))
	if reply.Outcome != intent.OutcomeRetry || reply.Message != "not sent: signing in with [redacted]: context canceled" {
		t.Errorf("got %s: %s", reply.Outcome, reply.Message)
	}
}
