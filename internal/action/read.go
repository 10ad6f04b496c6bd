package action

import (
	"context"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/policy"
)

// read asks the target, and shows use the reply with a scope that holds it as response. The memory for
// both is counted only until use returns, so it must keep neither.
//
// Each kind of read has its own share of the room for replies: a backlog of readbacks holds up no facts.
func (i *Instance) read(ctx context.Context, c connector.Connector, env connector.Envelope, kind string, from *request, req connector.Request,
	use func(connector.Reply, *policy.Scope) error,
) error {
	env.Attempt = 0
	waiting := ctx
	if kind == nameFacts {
		// A proposal would rather be refused than wait long, and a stored intent is decided again later.
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, factPatience)
		defer cancel()
	}
	var reply connector.Reply
	var failure error
	room, err := from.replies.Read(ctx, waiting, i.action.Target+" "+kind, func(ctx context.Context) int {
		reply, failure = c.Read(ctx, env, req)
		return len(reply.Body)
	}, func() { reply = connector.Reply{} })
	if err != nil {
		return err
	}
	defer room.Release()
	if failure != nil {
		return failure
	}
	parsing, err := memory.Parsing(ctx, i.action.Target, memory.JSONCost(reply.Body))
	if err != nil {
		return err
	}
	defer parsing.Release()
	scope, _, err := i.withResponse(reply)
	if err != nil {
		return err
	}
	return use(reply, scope)
}

const factPatience = 2 * memory.Patience
