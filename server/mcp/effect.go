package mcp

import (
	"fmt"

	"google.golang.org/protobuf/types/known/structpb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const taskKeyAdvice = "For a task, give the key that came under effect when you claimed or gathered it, and never another. " +
	"For work outside any run, name that work, such as invoice/1042. The same key never acts twice."

// effect is the call that does a task which is an effect.
type effect struct {
	Action string `json:"action"`
	Tool   string `json:"tool,omitempty"`
	// Arguments are those that Remit knows, under the names by which the tool takes them.
	Arguments map[string]*structpb.Value `json:"arguments,omitempty"`
}

// effectOf takes evidence by tool.
func (c call) effectOf(wanted *remitv1.Effect, evidence map[string]handles) (_ *effect, advice string) {
	t, found := c.tools.byAction(wanted.GetAction())
	if !found {
		return &effect{Action: wanted.GetAction()}, "This task is an effect, but you may not propose its action, and a task gives no right. Tell the user."
	}
	arguments := map[string]*structpb.Value{t.argument(keyArgument): structpb.NewStringValue(wanted.GetIdempotencyKey())}
	if cited := evidence[t.name]; cited != nil {
		slots := &structpb.Struct{Fields: map[string]*structpb.Value{}}
		for slot, handle := range cited {
			slots.Fields[slot] = structpb.NewStringValue(handle)
		}
		arguments[t.argument(evidenceArgument)] = structpb.NewStructValue(slots)
	}
	advice = fmt.Sprintf("This task is an effect. Call %s, and not in a batch, with effect.arguments as they are and the params that the inputs call for. "+
		"Never use another key. Send nothing: Remit records the outcome as the task's result.", t.name)
	return &effect{Action: wanted.GetAction(), Tool: t.name, Arguments: arguments}, advice
}
