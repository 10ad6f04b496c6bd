package action

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/policy"
)

const (
	maxBodyBytes = 1 << 20
	// readRows is how many rows a statement that only reads may return, unless it says otherwise.
	readRows = 1000
)

var methods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// request is a compiled RequestSpec. The zero value renders as the empty request, which a connector's built-in operations take.
type request struct {
	// replies learns how large the answers are, if this is a read.
	replies memory.Reader

	key string
	// At most one of these is set. Each holds what is the same for every intent.
	http *connector.HTTPRequest
	sql  *connector.SQLRequest
	grpc *connector.GRPCRequest
	mcp  *connector.MCPRequest

	path template
	// body is json, form, args or arguments.
	body *expr
	// faulty says that a problem was reported, so that no further one is concluded from what is missing.
	faulty bool
}

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

func (c *compiler) request(key string, spec RequestSpec, names scope, usualMethod string) *request {
	r, before := &request{key: key}, len(c.problems)
	forHTTP := map[string]bool{"method": spec.Method != "", "path": spec.Path != "", "form": spec.Form != ""}
	forSQL := map[string]bool{"sql": spec.SQL != "", "args": spec.Args != ""}
	if c.target.HTTP != nil || c.target.Postgres != nil || c.target.GRPC != nil {
		c.refuse(key+".", "this is a key for an MCP target", map[string]bool{"tool": spec.Tool != "", "arguments": spec.Arguments != ""})
	}
	switch {
	case c.target.MCP != nil:
		c.mcpRequest(r, spec, names)
	case c.target.HTTP != nil:
		c.refuse(key+".", "this is not a key for an HTTP target", forSQL)
		c.httpRequest(r, spec, names, usualMethod)
	case c.target.Postgres != nil:
		forHTTP["json"] = spec.JSON != ""
		c.refuse(key+".", "this is not a key for a Postgres target, which takes sql and args", forHTTP)
		if spec.SQL == "" {
			c.errorf(key, "sql is required")
		}
		r.sql = &connector.SQLRequest{SQL: spec.SQL, MaxRows: readRows}
		r.body = c.expr(key+".args", spec.Args, names, policy.KindArray)
	case c.target.GRPC != nil:
		forHTTP["sql"], forHTTP["args"] = forSQL["sql"], forSQL["args"]
		c.refuse(key+".", "this is not a key for a gRPC target, which takes json", forHTTP)
		r.grpc = &connector.GRPCRequest{}
		r.body = c.expr(key+".json", spec.JSON, names, policy.KindObject)
	}
	r.faulty = len(c.problems) > before
	return r
}

func (c *compiler) httpRequest(r *request, spec RequestSpec, names scope, usualMethod string) {
	method := strings.ToUpper(cmp.Or(spec.Method, usualMethod))
	r.http = &connector.HTTPRequest{Method: method}
	if method == "" {
		c.errorf(r.key, "method is required")
	} else if !slices.Contains(methods, method) {
		c.errorf(r.key+".method", "unknown method %q%s", spec.Method, suggest.Hint(method, methods))
	}
	if spec.Path == "" {
		c.errorf(r.key, "path is required")
	} else {
		r.path = c.template(r.key+".path", spec.Path, names)
	}
	switch {
	case spec.JSON != "" && spec.Form != "":
		c.errorf(r.key+".form", "give json or form, not both")
	case method == http.MethodGet && (spec.JSON != "" || spec.Form != ""):
		c.errorf(r.key+".method", "a GET has no body; put the values in the path, or use POST")
	case spec.JSON != "":
		r.http.ContentType, r.body = jsonType, c.expr(r.key+".json", spec.JSON, names, policy.KindObject|policy.KindArray)
	case spec.Form != "":
		r.http.ContentType, r.body = formType, c.expr(r.key+".form", spec.Form, names, policy.KindObject)
	}
}

// reads refuses a method that changes things, in a request that is repeated freely.
func (c *compiler) reads(key string, spec RequestSpec) {
	if method := strings.ToUpper(spec.Method); slices.Contains(methods[2:], method) {
		c.errorf(key+".method", "this request is repeated freely, so it must only read; use GET or POST, not %s", method)
	}
}

func (c *compiler) call(spec Spec) {
	call := c.request("call", spec.Call.RequestSpec, c.scope, "")
	c.action.call = call
	if spec.ReadOnly {
		c.reads("call", spec.Call.RequestSpec)
	}
	if call.grpc != nil {
		call.grpc.Payload = "{}"
	}
	if call.sql == nil {
		if spec.Call.Rows != nil && (call.http != nil || call.grpc != nil || call.mcp != nil) {
			c.errorf("call.rows", "this is a key for a Postgres target")
		}
		return
	}
	if !spec.ReadOnly {
		call.sql.MinRows, call.sql.MaxRows = 1, 1
	}
	if rows := spec.Call.Rows; rows != nil {
		call.sql.MinRows, call.sql.MaxRows = *cmp.Or(rows.Min, &call.sql.MinRows), *cmp.Or(rows.Max, &call.sql.MaxRows)
	}
	if call.sql.MaxRows < max(call.sql.MinRows, 1) {
		c.errorf("call.rows", "max is %d, but must be at least 1 and at least min", call.sql.MaxRows)
	}
}

func (r *request) carriesID() bool {
	return r.path.uses(nameIntentID) || r.body != nil && r.body.Uses(nameIntentID)
}

// Render makes the call that every attempt sends.
func (i *Instance) Render(ctx context.Context) (connector.Request, error) {
	if err := i.needFacts(); err != nil {
		return connector.Request{}, err
	}
	return i.action.call.render(ctx, i.scope)
}

func (r *request) render(ctx context.Context, scope *policy.Scope) (req connector.Request, err error) {
	switch {
	case r.http != nil:
		req.HTTP = new(*r.http)
		if req.HTTP.Path, err = r.path.expand(scope); err != nil {
			return connector.Request{}, fmt.Errorf("%s.path: %w", r.key, err)
		}
	case r.sql != nil:
		req.SQL = new(*r.sql)
	case r.grpc != nil:
		req.GRPC = new(*r.grpc)
	case r.mcp != nil:
		req.MCP = new(*r.mcp)
	}
	if r.body == nil {
		return req, nil
	}
	body, err := r.body.eval(ctx, scope)
	if err != nil {
		return connector.Request{}, err
	}
	if err := setBody(req, body); err != nil {
		return connector.Request{}, &exprError{r.body.key, err}
	}
	return req, nil
}

func setBody(req connector.Request, body any) (err error) {
	encoded := encode(body)
	fields, isObject := body.(map[string]any)
	items, isArray := body.([]any)
	switch {
	case len(encoded) > maxBodyBytes:
		return fmt.Errorf("it is larger than %d MiB", maxBodyBytes>>20)
	case req.SQL != nil:
		if !isArray {
			return wrongKind("a list")
		}
		for _, item := range items {
			req.SQL.Args = append(req.SQL.Args, encode(item))
		}
	case req.HTTP != nil && req.HTTP.ContentType == jsonType:
		req.HTTP.Body = string(encoded)
	case !isObject:
		return wrongKind("an object")
	case req.HTTP != nil:
		req.HTTP.Body, err = encodeForm(fields)
	case req.MCP != nil:
		req.MCP.Arguments = string(encoded)
	default:
		req.GRPC.Payload = string(encoded)
	}
	return err
}
