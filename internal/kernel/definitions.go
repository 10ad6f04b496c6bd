package kernel

import (
	"context"
	"fmt"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pace"
)

// definition is an action and the way to its target, as one bundle declares them.
type definition struct {
	*action.Action
	// from keeps the bundle on the shelf's count while the action, which holds all its Rego, is in use.
	from   *bundle.Bundle
	target connector.Connector
	// pacer is that of the target, whose calls wait for it.
	pacer *pace.Pacer
}

func (k *Kernel) define(b *bundle.Bundle, name string) (definition, bool) {
	act := b.Action(name)
	switch {
	case act == nil:
		return definition{}, false
	case act.Target == bundle.OwnTarget:
		return definition{Action: act, from: b, target: ownTarget{k}, pacer: k.targets.pacer(act.Target)}, true
	}
	pacer := k.targets.pacer(act.Target)
	return definition{Action: act, from: b, target: pacer.Connector(k.targets.connector(b, act.Target)), pacer: pacer}, true
}

// pinned gives the definition that an intent was proposed under.
func (k *Kernel) pinned(ctx context.Context, in *intent.Intent) (definition, error) {
	b, err := k.bundle(ctx, in.Bundle)
	if err != nil {
		return definition{}, err
	}
	def, ok := k.define(b, in.Action)
	if !ok {
		return def, fmt.Errorf("intent %s: its bundle has no action %q", in.ID, in.Action)
	}
	return def, nil
}
