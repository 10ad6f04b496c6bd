package action

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/policy"
)

// choice is one line of replies or status.
type choice struct {
	when    *expr
	outcome intent.Outcome
}

// choose returns the one choice that holds, or nil if none does. A choice of unknown settles it at once.
func choose(ctx context.Context, choices []choice, scope policy.Value) (*choice, error) {
	var chosen *choice
	for i, candidate := range choices {
		switch holds, err := candidate.when.holds(ctx, scope); {
		case err != nil:
			return nil, err
		case !holds:
		case candidate.outcome == intent.OutcomeUnknown:
			return &choices[i], nil
		case chosen != nil:
			return nil, fmt.Errorf("%s and %s both hold", chosen.when.key, candidate.when.key)
		default:
			chosen = &choices[i]
		}
	}
	return chosen, nil
}

// statusOf is the line of status that holds for the record in scope.
func (a *Action) statusOf(ctx context.Context, scope policy.Value) (*choice, error) {
	chosen, err := choose(ctx, a.status, scope)
	if err == nil && chosen == nil {
		err = errors.New("no line of status holds")
	}
	return chosen, err
}

// Classify applies the action's replies and status to a target's answer. Any doubt is OutcomeUnknown.
func (i *Instance) Classify(ctx context.Context, r connector.Reply) intent.Reply {
	// The answer is here, and what it means does not depend on how much of the attempt's time is left.
	chosen, err := i.classify(context.WithoutCancel(ctx), r)
	reply := r.Reply
	switch {
	case err != nil:
		reply.Outcome, reply.Message = intent.OutcomeUnknown, note(r.Message, discreet(err))
	case chosen != nil:
		reply.Outcome, reply.Message = chosen.outcome, note(r.Message, chosen.when.key+" holds")
	default:
		return reply
	}
	// A target that answered with success may have the work in hand, so the passing of time must not close this attempt either.
	accepted := r.Outcome == intent.OutcomeSucceeded || r.Outcome == intent.OutcomeProcessing
	reply.ServerError = reply.Outcome == intent.OutcomeUnknown && (r.ServerError || accepted)
	return reply
}

// classify returns nil if the connector's reading stands.
func (i *Instance) classify(ctx context.Context, r connector.Reply) (*choice, error) {
	a := i.action
	needsStatus := len(a.status) > 0 && r.Outcome == intent.OutcomeSucceeded
	if needsReplies := len(a.replies) > 0 && (r.Answered || r.Status != 0); !needsStatus && !needsReplies {
		return nil, nil
	}
	scope, body, err := i.withResponse(r)
	if err != nil {
		return nil, err
	}
	if chosen, err := choose(ctx, a.replies, scope); chosen != nil || err != nil || !needsStatus {
		return chosen, err
	}
	return a.statusOf(ctx, scope.With(nameRecord, body))
}

func note(message, addition string) string {
	if message == "" {
		return addition
	}
	return message + "; " + addition
}

// withResponse returns a scope that holds the reply as response, and the reply's body. Both are as the
// target sent them, so whatever is taken from them must pass through r.Redact before it leaves this package.
func (i *Instance) withResponse(r connector.Reply) (scope, body policy.Value, err error) {
	if !r.Answered {
		return scope, body, errors.New("the reply did not arrive whole")
	}
	if r = r.Verbatim(); len(r.Body) == 0 {
		r.Body = json.RawMessage("null")
	}
	if body, err = parseValue(r.Body); err != nil {
		return scope, body, errors.New("the reply's body is not JSON with one meaning")
	}
	response, err := policy.NewValue(map[string]any{"status": r.Status, "headers": r.Headers, "links": r.Links, "body": body.Converted()})
	if err != nil {
		return scope, body, err
	}
	return i.scope.With(nameResponse, response), body, nil
}
