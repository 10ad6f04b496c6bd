package grpcconn

import (
	"context"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

type keys struct {
	JSON expr.Source `yaml:"json"`
}

func (k *keys) Compile(c connector.Compiler) connector.Template {
	role := c.Role()
	if k.JSON == "" && (role == connector.Fact || role == connector.Inventory) {
		c.Errorf("", "json is required, so that the service can tell this read from a readback")
	}
	t := &template{payload: c.Expr("json", k.JSON, policy.KindObject)}
	if role.IsCall() {
		t.otherwise = "{}"
	}
	return t
}

type template struct {
	payload *expr.Expr
	// otherwise is the payload if there is no expression for it.
	otherwise string
}

func (t *template) Render(ctx context.Context, scope *policy.Scope) (connector.Request, error) {
	if t.payload == nil {
		return &Request{Payload: t.otherwise}, nil
	}
	_, payload, err := connector.ObjectBody(ctx, t.payload, scope)
	if err != nil {
		return nil, err
	}
	return &Request{Payload: string(payload)}, nil
}

// Request is a request to a user's TargetService.
type Request struct {
	// Payload is a JSON object.
	Payload   string `json:"payload,omitempty"`
	PageToken string `json:"page_token,omitempty"`
}

// Describe implements connector.Request.
func (r *Request) Describe() (operation, body string) { return "Apply", r.Payload }

// Cursor implements connector.Paged.
func (r *Request) Cursor() string { return r.PageToken }

// Following takes the page's token from next.
func (r *Request) Following(ctx context.Context, next *expr.Expr, page *policy.Scope) (connector.Paged, error) {
	token, err := expr.As[string](ctx, next, page, "a string")
	if err != nil {
		return nil, err
	}
	return &Request{Payload: r.Payload, PageToken: token}, nil
}
