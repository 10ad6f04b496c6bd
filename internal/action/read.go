package action

import (
	"context"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/policy"
)

// reading is a kind of read.
type reading struct {
	kind, target string
	request      *request
	// alsoTakes picks the whole answers that are of use although they are no success. It may be nil.
	alsoTakes func(connector.Reply) bool
}

// read asks the target, and shows use the reply with a scope that holds it as response. The memory for
// both is counted only until use returns, so it must keep neither. If the answer is no success, use is
// also given the error that says so.
//
// Each kind of read has its own share of the room for replies: a backlog of readbacks holds up no facts.
func (i *Instance) read(ctx context.Context, c connector.Connector, env connector.Envelope, from reading, req connector.Request,
	use func(reply connector.Reply, scope *policy.Scope, failure error) error,
) error {
	env.Attempt = 0
	waiting := ctx
	if from.kind == nameFacts {
		// A proposal would rather be refused than wait long, and a stored intent is decided again later.
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, factPatience)
		defer cancel()
	}
	owner := memory.Owner(i.action.Team, from.target)
	var reply connector.Reply
	var failure error
	room, err := from.request.replies.Read(ctx, waiting, owner+" "+from.kind, func(ctx context.Context) int {
		reply, failure = c.Read(ctx, env, req)
		return len(reply.Body)
	}, func() { reply = connector.Reply{} })
	if err != nil {
		return err
	}
	defer room.Release()
	if failure != nil && (!reply.Answered || from.alsoTakes == nil || !from.alsoTakes(reply)) {
		return failure
	}
	parsing, err := memory.Parsing(ctx, owner, memory.JSONCost(reply.Body))
	if err != nil {
		return err
	}
	defer parsing.Release()
	scope, _, err := i.withResponse(reply)
	if err != nil {
		return err
	}
	return use(reply, scope, failure)
}

const factPatience = 2 * memory.Patience
