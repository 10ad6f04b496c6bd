package action

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/policy"
)

func (c *compiler) mcpRequest(r *request, spec RequestSpec, names scope) {
	c.refuse(r.key+".", "this is not a key for an MCP target, which takes tool and arguments", map[string]bool{
		"method": spec.Method != "", "path": spec.Path != "", "json": spec.JSON != "", "form": spec.Form != "", "sql": spec.SQL != "", "args": spec.Args != "",
	})
	if spec.Tool == "" {
		c.errorf(r.key, "tool is required")
	}
	r.mcp = &connector.MCPRequest{Tool: spec.Tool, Arguments: "{}"}
	r.body = c.expr(r.key+".arguments", spec.Arguments, names, policy.KindObject)
}

// mcpGuarantees refuses what a protocol with no key and no attempt number cannot keep.
func (c *compiler) mcpGuarantees() {
	a := c.action
	if a.Rules.Fence {
		c.errorf("recovery.fence", "an MCP tool cannot tell one attempt from the next, so it cannot be fenced; remove this key")
	}
	if a.call.faulty || a.call.carriesID() {
		return
	}
	const reason = "the call never sends intent_id, so the tool cannot know it; send it in call.arguments"
	if a.Rules.Dedupe > 0 {
		c.errorf("recovery.dedupe", reason)
	}
	if a.readback.usesIntentID() {
		c.errorf("readback", reason)
	}
}

func (r *readback) usesIntentID() bool {
	return r != nil && (r.request.carriesID() || r.match != nil && r.match.Uses(nameIntentID))
}

// followingCall is the request for a tool's next page, whose arguments next gives whole.
func (r *pager) followingCall(ctx context.Context, scope *policy.Scope, tool string) (connector.Request, error) {
	arguments, err := r.next.eval(ctx, scope)
	if err != nil {
		return connector.Request{}, err
	}
	req := connector.Request{MCP: &connector.MCPRequest{Tool: tool}}
	if err := setBody(req, arguments); err != nil {
		return req, &exprError{r.next.key, err}
	}
	return req, nil
}

// structuredContent is the record in a tool's answer.
func structuredContent(r connector.Reply) (any, error) {
	var body struct {
		Record json.RawMessage `json:"structuredContent"`
	}
	if json.Unmarshal(r.Verbatim().Body, &body) != nil || body.Record == nil {
		return nil, errors.New("the tool's answer has no structuredContent for status to read")
	}
	return Decode(body.Record)
}
