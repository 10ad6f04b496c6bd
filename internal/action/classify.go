package action

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/policy"
)

// choice is one line of replies or status.
type choice struct {
	when    *expr.Expr
	outcome intent.Outcome
}

// choices are the lines of replies, or of status.
type choices struct{ lines []choice }

func (c *compiler) outcomes(spec Spec) {
	names := c.scope.with(nameResponse, responseShape)
	if replies := spec.Replies; replies != nil {
		if c.traits.NoReplies != "" {
			c.Errorf("replies", "%s", c.traits.NoReplies)
		}
		c.action.replies = c.choices("replies.", names, []line{
			{intent.OutcomeUnknown, replies.Unknown}, {intent.OutcomeRefused, replies.Refused}, {intent.OutcomeRetry, replies.Retry},
			{intent.OutcomeSucceeded, replies.Succeeded}, {intent.OutcomeProcessing, replies.Processing},
		})
	}
	if status := spec.Status; status != nil {
		if c.traits.NoStatus != "" {
			c.Errorf("status", "%s", c.traits.NoStatus)
		}
		c.action.status = c.choices("status.", names.with(nameRecord, nil), []line{
			{intent.OutcomeSucceeded, status.Succeeded}, {intent.OutcomeProcessing, status.Processing}, {intent.OutcomeFailed, status.Failed},
		})
		if names202.MatchString(string(status.Succeeded)) && (spec.Replies == nil || spec.Replies.Succeeded == "") {
			c.Warnf("status.succeeded", "a 202 means processing, and status does not judge it; if it is this target's last word, write replies: {succeeded: response.status == 202}")
		}
	}
}

var names202 = regexp.MustCompile(`response\.status\b.*\b202\b|\b202\b.*response\.status\b`)

// line is a choice as it is written, under the name of its outcome.
type line struct {
	outcome intent.Outcome
	source  Source
}

func (c *compiler) choices(prefix string, names scope, lines []line) *choices {
	compiled := &choices{}
	for _, line := range lines {
		if when := c.expr(prefix+string(line.outcome), line.source, names, policy.KindBoolean); when != nil {
			compiled.lines = append(compiled.lines, choice{when, line.outcome})
		}
	}
	return compiled
}

// choose returns the one line that holds, or nil if none does. A line for unknown settles it at once.
func (c *choices) choose(ctx context.Context, scope *policy.Scope) (*choice, error) {
	if c == nil {
		return nil, nil
	}
	var chosen *choice
	for i, line := range c.lines {
		switch holds, err := line.when.Holds(ctx, scope); {
		case err != nil:
			return nil, err
		case !holds:
		case line.outcome == intent.OutcomeUnknown:
			return &c.lines[i], nil
		case chosen != nil:
			return nil, fmt.Errorf("%s and %s both hold", chosen.when.Key, line.when.Key)
		default:
			chosen = &c.lines[i]
		}
	}
	return chosen, nil
}

// statusOf is the line of status that holds for the record in scope.
func (a *Action) statusOf(ctx context.Context, scope *policy.Scope) (*choice, error) {
	chosen, err := a.status.choose(ctx, scope)
	if err == nil && chosen == nil {
		err = errors.New("no line of status holds")
	}
	return chosen, err
}

// Classify applies the action's replies and status to a target's answer. Any doubt is OutcomeUnknown.
func (i *Instance) Classify(ctx context.Context, r connector.Reply) intent.Reply {
	// The answer is here, and what it means does not depend on how much of the attempt's time is left.
	ctx = context.WithoutCancel(ctx)
	reply := i.meaning(ctx, r)
	if reply.Outcome == intent.OutcomeSucceeded && i.action.Rules.Passthrough {
		reply.Body = withMeta(r)
	}
	if reply.Outcome == intent.OutcomeProcessing && i.action.poll != nil {
		link, err := i.pollLink(ctx, r)
		if err != nil {
			reply.Message = note(reply.Message, expr.Discreet(err))
		}
		reply.Poll = link
	}
	return reply
}

func (i *Instance) meaning(ctx context.Context, r connector.Reply) intent.Reply {
	chosen, err := i.classify(ctx, r)
	reply := r.Reply
	switch {
	case err != nil:
		reply.Outcome = intent.OutcomeUnknown
		reply.Message = note(r.Message, expr.Discreet(err))
	case chosen != nil && chosen.outcome == intent.OutcomeRefused && r.TokenLapsed:
		return reply // both say that it did not act, and a new token may mend that
	case chosen != nil:
		reply.Outcome = chosen.outcome
		reply.ReportedError = false // the action has said what this error means
		reply.Message = note(r.Message, chosen.when.Key+" holds")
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
	needsStatus := a.status != nil && r.Outcome == intent.OutcomeSucceeded
	if needsReplies := a.replies != nil && (r.Answered || r.Status != 0); !needsStatus && !needsReplies {
		return nil, nil
	}
	scope, body, err := i.withResponse(r)
	if err != nil {
		return nil, err
	}
	chosen, err := a.replies.choose(ctx, scope)
	// An answer that was a success anyway holds a record, which may still be pending.
	if err != nil || !needsStatus || (chosen != nil && chosen.outcome != intent.OutcomeSucceeded) {
		return chosen, err
	}
	if a.traits.Record != nil {
		body, err = a.traits.Record(body)
		if err != nil {
			return nil, err
		}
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
func (i *Instance) withResponse(r connector.Reply) (scope *policy.Scope, body any, err error) {
	if !r.Answered {
		return scope, body, errors.New("the reply did not arrive whole")
	}
	r = r.Verbatim()
	if len(r.Body) == 0 {
		r.Body = json.RawMessage("null")
	}
	body, err = Decode(r.Body)
	if err != nil {
		return scope, body, errors.New("the reply's body is not JSON with one meaning")
	}
	response := map[string]any{"status": json.Number(strconv.Itoa(r.Status)), "headers": object(r.Headers), "links": object(r.Links), "body": body}
	return i.scope.With(nameResponse, response), body, nil
}
