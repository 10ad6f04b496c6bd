package action

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/policy"
	"github.com/remit/remit/receipts"
)

const maxRequires = 16

func (c *compiler) requires(specs map[string]RequiresSpec) {
	if len(specs) > maxRequires {
		c.Errorf("requires", "an action has at most %d prerequisites", maxRequires)
	}
	c.action.requires = map[string]*expr.Expr{}
	c.action.undoOf = map[string]string{}
	for name, spec := range specs {
		key := "requires." + name + ".once_per"
		e := c.expr(key, spec.OncePer, c.scope, policy.KindAny&^policy.KindNull)
		if e != nil && (e.Uses(nameIntentID) || e.Uses(nameProposedAt)) {
			c.Errorf(key, "intent_id and proposed_at are this intent's own, so no other could hold that key")
		}
		c.action.requires[name] = e
	}
}

// Require checks a prerequisite against the action that it names and that one's undo, which may be nil. It
// tells the policy's input of it.
func (a *Action) Require(name string, required, undo *Action) []Problem {
	c := &compiler{action: a}
	key := "requires." + name
	a.undoOf[required.Name] = required.Undo
	asked := a.requires[name]
	held := required.derivation.oncePer
	switch {
	case required.Spec.OncePer == "":
		c.Errorf(key+".action", "%s has no once_per, so no intent of it holds a business key", required.Name)
	case asked != nil && held != nil && asked.Kind&held.Kind == 0:
		c.Errorf(key+".once_per", "this gives %s, but the once_per of %s gives %s, so it could never hold", asked.Kind, required.Name, held.Kind)
	case undo != nil && undo.UnfitAsUndo() != "":
		c.Errorf(key+".action", "%s is undone by %s, and %s", required.Name, undo.Name, undo.UnfitAsUndo())
	}
	seen := scope{"intent": textShape}
	if required.Spec.Amount != "" {
		seen["amount"] = numberShape
		seen["unit"] = textShape
	}
	a.use.Input.Fields["requires"].Shape.Fields[name] = policy.Field{Shape: objectShape(seen)}
	return c.problems
}

// CheckRelease warns of an undo that could be repeated once it has freed its own business key.
func (a *Action) CheckRelease(undo *Action) []Problem {
	c := &compiler{action: a}
	guarded := slices.ContainsFunc(slices.Collect(maps.Values(undo.Spec.Requires)), func(r RequiresSpec) bool { return r.Action == a.Name })
	if a.Releases() && !guarded {
		c.Warnf("undo.releases", "this frees the business key of %s too, so a second one could follow with nothing to undo; give it a prerequisite on %s under requires",
			undo.Name, a.Name)
	}
	return c.problems
}

// Required is one prerequisite of one intent.
type Required struct {
	Name, Action string
	// OncePer is the canonical JSON of the value, and Key the hash that its holder holds.
	OncePer json.RawMessage
	Key     string
}

// Requires works out the business keys of the intent's prerequisites, in the order of their names.
func (i *Instance) Requires(ctx context.Context) (list []Required, err error) {
	for _, name := range slices.Sorted(maps.Keys(i.action.requires)) {
		e := i.action.requires[name]
		value, err := e.Eval(ctx, i.scope)
		if err != nil {
			return nil, err
		}
		var d Derived
		if err := setBusinessKey(&d, value); err != nil {
			return nil, e.Fail(err)
		}
		action := i.action.Spec.Requires[name].Action
		list = append(list, Required{Name: name, Action: action, OncePer: d.BusinessKey, Key: ids.BusinessKeys(action, d.BusinessKey)[0]})
	}
	return list, nil
}

// CheckPrerequisites has find look for each of an intent's prerequisites, and gives what policy sees of them.
// If one does not hold, it says why in the decision and returns false. An error is find's.
func (i *Instance) CheckPrerequisites(ctx context.Context, d *intent.Decision, in *intent.Intent, find Finder) (met Met, hold bool, err error) {
	required, err := i.Requires(ctx)
	if err != nil {
		d.Unfinished = new(intent.Because(intent.PolicyError, "the action's prerequisites could not be evaluated, so an operator must mend them: %v", err))
		return nil, false, nil
	}
	if required != nil {
		met = Met{}
	}
	for _, r := range required {
		if promise, stands := in.Promise(r.Key, d.Turn); stands {
			met[r.Name] = promise
			continue
		}
		p := intent.Prerequisite{Name: r.Name, Action: r.Action, Key: r.Key}
		if err := find(r, &p); err != nil {
			return nil, false, err
		}
		if why := p.Unmet(in, i.action.undoOf[r.Action]); why != nil {
			d.Denied = append(d.Denied, *why)
		} else {
			met[r.Name] = p.Met()
		}
	}
	return met, len(met) == len(required), nil
}

// Finder fills in what there is to know of a prerequisite's holder.
type Finder func(Required, *intent.Prerequisite) error

// Met has the prerequisites that hold, by name.
type Met = map[string]receipts.Prerequisite

// RequiredKeys lists the business keys of the intent's prerequisites. If they cannot be worked out it lists
// none, and the intent's decision says why.
func (i *Instance) RequiredKeys(ctx context.Context) (keys []string) {
	required, _ := i.Requires(ctx)
	for _, r := range required {
		keys = append(keys, r.Key)
	}
	return keys
}
