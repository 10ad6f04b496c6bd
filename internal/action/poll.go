package action

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/policy"
)

const maxLinkBytes = 8 << 10

// poll follows work that the target has accepted, at a link from its answer.
type poll struct {
	link *expr.Expr
	// request has no template. It only learns how large the answers are.
	request request
}

func (c *compiler) poll(spec Spec) {
	link := c.expr("poll", spec.Poll, c.scope.with(nameResponse, responseShape), policy.KindString)
	switch {
	case link == nil || c.target.Kind == nil:
	case c.traits.Poll == nil:
		c.Errorf("poll", "%s gives no URL to poll; use a readback", c.traits.Noun)
	case spec.ReadOnly:
		c.Errorf("poll", "a read_only action is never processing, so this does not apply")
	case spec.Status == nil:
		c.Errorf("poll", "this needs status, which tells from the polled body whether the work is done")
	default:
		c.action.poll = &poll{link: link}
	}
}

func (i *Instance) pollLink(ctx context.Context, r connector.Reply) (string, error) {
	scope, _, err := i.withResponse(r)
	if err != nil {
		return "", err
	}
	e := i.action.poll.link
	link, err := expr.As[string](ctx, e, scope, "a string")
	switch encoded := canonical.Encode(link); {
	case err != nil:
		return "", err
	case len(link) > maxLinkBytes:
		return "", e.Fail(expr.Not(fmt.Sprintf("a URL of at most %d KiB", maxLinkBytes>>10)))
	case !bytes.Equal(encoded, r.Redact(encoded)):
		return "", e.Fail(expr.Not("free of the target's credentials, so it cannot be stored"))
	}
	return link, nil
}

// Follow asks what became of a call: at the link to poll, if its answer gave one, and otherwise by readback.
// The error is connector.ErrMoved or nil.
func (i *Instance) Follow(ctx context.Context, c connector.Connector, env connector.Envelope, call connector.Request, link string) (intent.Finding, error) {
	if link == "" || i.action.poll == nil {
		return i.ReadBack(ctx, c, env)
	}
	polled, err := i.Poll(ctx, c, env, call, link)
	unconfirmed := polled.Found == intent.FoundSucceeded && i.action.Rules.Confirm
	// A target forgets an operation sooner than its effect.
	if err == nil && i.action.readback != nil && (polled.Found == intent.FoundError || unconfirmed) {
		return i.ReadBack(ctx, c, env)
	}
	return polled, err
}

// Poll reads the link once. It never finds nothing, so it cannot permit another attempt.
func (i *Instance) Poll(ctx context.Context, c connector.Connector, env connector.Envelope, call connector.Request, link string) (intent.Finding, error) {
	finding, err := i.poll(ctx, c, env, call, link)
	switch {
	case errors.Is(err, connector.ErrMoved):
		return intent.Finding{Found: intent.FoundError, Message: connector.ErrMoved.Error()}, err
	case err != nil:
		return intent.Finding{Found: intent.FoundError, Message: "polling: " + expr.Discreet(err)}, nil
	}
	return finding, nil
}

func (i *Instance) poll(ctx context.Context, c connector.Connector, env connector.Envelope, call connector.Request, link string) (finding intent.Finding, err error) {
	req, err := i.action.traits.Poll(call, link)
	if err != nil {
		return finding, err
	}
	from := reading{kind: "poll", target: i.action.Target, request: &i.action.poll.request, alsoTakes: isProgress}
	err = i.read(ctx, c, env, from, req, func(reply connector.Reply, scope *policy.Scope, _ error) error {
		finding = intent.Finding{Found: intent.FoundProcessing, Message: "the target is still working on it", Record: Keepable(reply.Body)}
		if reply.Status == http.StatusAccepted {
			return nil
		}
		body, _ := scope.At(nameResponse, "body")
		status, err := i.action.statusOf(ctx, scope.With(nameRecord, body))
		if err != nil {
			return err
		}
		finding.Found = foundByOutcome[status.outcome]
		finding.Message = note("the operation was polled", status.when.Key+" holds")
		return nil
	})
	return finding, err
}

// isProgress knows two more ways in which an operation answers: 202 until it ends, and then 303 to its result.
func isProgress(reply connector.Reply) bool {
	return reply.Status == http.StatusAccepted || reply.Status == http.StatusSeeOther
}
