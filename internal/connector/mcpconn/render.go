package mcpconn

import (
	"context"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

type keys struct {
	Tool      string      `yaml:"tool" elsewhere:"this is a key for an MCP target"`
	Arguments expr.Source `yaml:"arguments" elsewhere:"this is a key for an MCP target"`
}

func (k *keys) Compile(c connector.Compiler) connector.Template {
	if k.Tool == "" {
		c.Errorf("", "tool is required")
	}
	return &template{tool: k.Tool, arguments: c.Expr("arguments", k.Arguments, policy.KindObject)}
}

type template struct {
	tool      string
	arguments *expr.Expr
}

func (t *template) Render(ctx context.Context, scope *policy.Scope) (connector.Request, error) {
	if t.arguments == nil {
		return &Request{Tool: t.tool, Arguments: "{}"}, nil
	}
	return callWith(ctx, t.tool, t.arguments, scope)
}

func callWith(ctx context.Context, tool string, arguments *expr.Expr, scope *policy.Scope) (connector.Paged, error) {
	_, encoded, err := connector.ObjectBody(ctx, arguments, scope)
	if err != nil {
		return nil, err
	}
	return &Request{Tool: tool, Arguments: string(encoded)}, nil
}

// Request is a call of one tool.
type Request struct {
	Tool string `json:"tool"`
	// Arguments is a JSON object.
	Arguments string `json:"arguments"`
}

// Describe implements connector.Request.
func (r *Request) Describe() (operation, body string) { return r.Tool, r.Arguments }

// Cursor implements connector.Paged.
func (r *Request) Cursor() string { return r.Arguments }

// Following takes all of the tool's arguments from next.
func (r *Request) Following(ctx context.Context, next *expr.Expr, page *policy.Scope) (connector.Paged, error) {
	return callWith(ctx, r.Tool, next, page)
}
