package action

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/suggest"
)

// compared warns of params that the call's body carries and the readback never looks at.
func (c *compiler) compared(spec *ReadbackSpec) {
	r := c.action.readback
	declared := c.paramNames()
	for _, name := range spec.Ignores {
		if len(declared) > 0 && !slices.Contains(declared, name) {
			c.Errorf("readback.ignores", "no such param %q%s", name, suggest.Hint(name, declared))
		}
	}
	if r.agrees == nil || r.match == nil || c.traits.Marker {
		return
	}
	seen := slices.Concat(spec.Ignores, c.paramsIn(r.agrees, r.match))
	missed := slices.DeleteFunc(c.paramsIn(c.action.call.exprs...), func(name string) bool { return slices.Contains(seen, name) })
	if len(missed) > 0 {
		c.Warnf("readback.agrees", "the call sends params.%s, which this never compares, so a record that differs there would count as the effect; "+
			"compare it or, if the target's records do not show it, add ignores: [%s]", strings.Join(missed, " and params."), strings.Join(missed, ", "))
	}
}

// needsOptional warns that a key fails for an intent that leaves a field out. After the call, that leaves an
// effect that cannot be found, fenced or undone.
func (c *compiler) needsOptional(key, path, otherWay string) {
	// The missing fields of an artefact are null in a route, and refuse the intent in evidence.
	// A field whose param is missing is left out.
	if isUnder(path, nameParams) && !strings.HasPrefix(key, fieldsKey) {
		c.Warnf(key, "%s is optional, and this fails without it; add it to required%s", path, otherWay)
	}
}

func (c *compiler) paramNames() []string {
	if shape := c.scope[nameParams]; shape != nil {
		return slices.Sorted(maps.Keys(shape.Fields))
	}
	return nil
}

// paramsIn lists the declared params that any of the expressions may read.
func (c *compiler) paramsIn(exprs ...*expr.Expr) []string {
	var read []string
	for _, e := range exprs {
		fields, whole := e.Fields(nameParams)
		if whole {
			return c.paramNames()
		}
		read = append(read, fields...)
	}
	return slices.DeleteFunc(c.paramNames(), func(name string) bool { return !slices.Contains(read, name) })
}

// ResourcePatterns describes the resources that the action's intents have, with * for what varies.
func (a *Action) ResourcePatterns() []string {
	if a.derivation.resource == nil {
		return []string{"*"}
	}
	return a.derivation.resource.Patterns()
}

// Guarantee says what Remit promises about an action's effects when a reply is lost.
type Guarantee struct {
	// Level is fence, dedupe, settle, at_most_once or read_only.
	Level string `json:"level"`
	Words string `json:"words"`
}

// Guarantee gives the strongest promise that the action's declarations support.
func (a *Action) Guarantee() Guarantee {
	r := a.Rules
	switch {
	case r.ReadOnly:
		return Guarantee{"read_only", "Changes nothing, so it is retried freely."}
	case r.Dedupe > 0:
		// Even beside a fence, the target's keys are relied on whenever an attempt could not be closed.
		return Guarantee{"dedupe", fmt.Sprintf("Never twice while the target keeps its keys for %s and no request is held up past that. %s", brief(r.Dedupe), afterDedupe(r))}
	case r.Settle > 0:
		return Guarantee{"settle", fmt.Sprintf("Never twice if no request lands or shows more than %s after its timeout. A lost reply is settled by readback.", brief(r.Settle))}
	case r.Fence:
		return Guarantee{"fence", "Never twice, with no assumption about time. A lost reply is settled without a person."}
	case r.Readback:
		return Guarantee{"at_most_once", "Sent at most once. If a reply is lost and readback finds no record, a person must decide."}
	}
	return Guarantee{"at_most_once", "Sent at most once. There is no readback, so a person must decide whenever a reply is lost."}
}

func afterDedupe(r intent.Rules) string {
	if r.Readback {
		return "A lost reply is read back, and sent again under the same key."
	}
	return "A lost reply is sent again under the same key; if that fails too, a person must decide."
}

var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

func brief(d time.Duration) string { return zeroUnits.Replace(d.String()) }
