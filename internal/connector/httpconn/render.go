package httpconn

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/policy"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

var (
	writingMethods = []string{http.MethodPut, http.MethodPatch, http.MethodDelete}
	methods        = append([]string{http.MethodGet, http.MethodPost}, writingMethods...)

	// usualMethods has none for a call, which must say its own.
	usualMethods = map[connector.Role]string{
		connector.Fact:      http.MethodGet,
		connector.Readback:  http.MethodGet,
		connector.Inventory: http.MethodGet,
		connector.Fence:     http.MethodPost,
		connector.Webhook:   http.MethodPost,
	}
)

type keys struct {
	Method string      `yaml:"method"`
	Path   string      `yaml:"path"`
	JSON   expr.Source `yaml:"json"`
	Form   expr.Source `yaml:"form"`
}

var _ connector.ReadChecker = (*keys)(nil)

func (k *keys) CheckRead(report connector.Report) {
	if method := strings.ToUpper(k.Method); slices.Contains(writingMethods, method) {
		report.Errorf("method", "this request is repeated freely, so it must only read; use GET or POST, not %s", method)
	}
}

func (k *keys) Compile(c connector.Compiler) connector.Template {
	t := &template{method: strings.ToUpper(cmp.Or(k.Method, usualMethods[c.Role()])), pathKey: c.FullKey("path")}
	if t.method == "" {
		c.Errorf("", "method is required")
	} else if !slices.Contains(methods, t.method) {
		c.Errorf("method", "unknown method %q%s", k.Method, suggest.Hint(t.method, methods))
	}
	switch {
	case k.Path != "":
		t.path = compilePath(c, k.Path)
	case c.Role() != connector.Webhook: // whose target's URL can be the whole address, as with Slack
		c.Errorf("", "path is required")
	}
	switch {
	case k.JSON != "" && k.Form != "":
		c.Errorf("form", "give json or form, not both")
	case t.method == http.MethodGet && (k.JSON != "" || k.Form != ""):
		c.Errorf("method", "a GET has no body; put the values in the path, or use POST")
	default:
		t.json = c.Expr("json", k.JSON, policy.KindObject|policy.KindArray)
		t.form = c.Expr("form", k.Form, policy.KindObject)
	}
	return t
}

type template struct {
	method  string
	path    pathTemplate
	pathKey string
	// At most one of these is set.
	json, form *expr.Expr
}

func (t *template) Render(ctx context.Context, scope *policy.Scope) (connector.Request, error) {
	path, err := t.path.expand(scope)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.pathKey, err)
	}
	contentType, body, err := t.body(ctx, scope)
	if err != nil {
		return nil, err
	}
	return &Request{Method: t.method, Path: path, ContentType: contentType, Body: body}, nil
}

func (t *template) body(ctx context.Context, scope *policy.Scope) (contentType, body string, err error) {
	switch {
	case t.json != nil:
		_, encoded, err := connector.Body(ctx, t.json, scope)
		return jsonType, string(encoded), err
	case t.form != nil:
		fields, _, err := connector.ObjectBody(ctx, t.form, scope)
		if err != nil {
			return "", "", err
		}
		form, err := encodeForm(fields)
		if err != nil {
			return "", "", t.form.Fail(err)
		}
		return formType, form, nil
	}
	return "", "", nil
}

// Request is a request to an HTTP target.
type Request struct {
	Method string `json:"method"`
	// Path is escaped, has the query, and is appended to the target's URL. For Read it may also be
	// an absolute URL, which must lie on the target.
	Path        string `json:"path"`
	ContentType string `json:"content_type,omitempty"`
	Body        string `json:"body,omitempty"`
}

// Describe implements connector.Request.
func (r *Request) Describe() (operation, body string) { return r.Method + " " + r.Path, r.Body }

// Cursor implements connector.Paged.
func (r *Request) Cursor() string { return r.Path }

// Following takes a URL, a path or a query from next.
func (r *Request) Following(ctx context.Context, next *expr.Expr, page *policy.Scope) (connector.Paged, error) {
	link, err := expr.As[string](ctx, next, page, "a string")
	if err != nil {
		return nil, err
	}
	following := *r
	switch {
	case strings.HasPrefix(link, "?"):
		path, _, _ := strings.Cut(r.Path, "?")
		following.Path = path + link
	case strings.HasPrefix(link, "/") && !strings.HasPrefix(link, "//"), strings.HasPrefix(link, "http://"), strings.HasPrefix(link, "https://"):
		following.Path = link
	default:
		return nil, next.Fail(expr.Not(`a URL, a "/path" or a "?query"`))
	}
	if err := checkPath(following.Path); err != nil {
		return nil, fmt.Errorf("%s: %w", next.Key, err)
	}
	return &following, nil
}
