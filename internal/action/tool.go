package action

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/remit/remit/internal/connector"
)

// callGrowth is how much larger than the limit on its params a request may be, as through base64.
const callGrowth = 2

func (c *compiler) limits(spec LimitsSpec) {
	c.paramsLimit = cmp.Or(int(spec.Params), MaxParamsBytes)
	if c.paramsLimit < MaxParamsBytes || c.paramsLimit > MaxRaisedParamsBytes {
		c.Errorf("limits.params", "it must be from %d KiB, which is the usual limit, to %d MiB", MaxParamsBytes>>10, MaxRaisedParamsBytes>>20)
	}
	c.action.ParamsLimit = c.paramsLimit
}

// asTool reads the keys that say how the action behaves as an agent's tool.
func (c *compiler) asTool(spec Spec) {
	c.action.Rules.JoinsOnlyOpen = spec.Join != nil && !*spec.Join
	switch spec.Result {
	case "", ResultReport:
	case ResultPassthrough:
		c.action.Rules.Passthrough = true
		if c.target.Kind != nil && !c.traits.ToolResults {
			c.Errorf("result", "only a tool's result can be passed through, and %s is %s; remove this key", c.target.Name, c.traits.Noun)
		}
	default:
		c.Errorf("result", "expected %s or %s", ResultPassthrough, ResultReport)
	}
}

// withMeta is the body of a tool's result, with the _meta that the connector keeps apart from it.
func withMeta(r connector.Reply) json.RawMessage {
	fields, isObject := bytes.CutSuffix(r.Body, []byte("}"))
	if r.Meta == nil || !isObject {
		return r.Body
	}
	return slices.Concat(fields, []byte(`,"_meta":`), r.Meta, []byte("}"))
}
