package httpconn

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/policy"
)

var (
	writingMethods = []string{http.MethodPut, http.MethodPatch, http.MethodDelete}
	methods        = append([]string{http.MethodGet, http.MethodHead, http.MethodPost}, writingMethods...)

	// usualMethods has none for a call, which must say its own.
	usualMethods = map[connector.Role]string{
		connector.Fact:      http.MethodGet,
		connector.Readback:  http.MethodGet,
		connector.Inventory: http.MethodGet,
		connector.Fence:     http.MethodPost,
		connector.Webhook:   http.MethodPost,
	}
)

func hasBody(method string) bool { return method != http.MethodGet && method != http.MethodHead }

type keys struct {
	Method  string      `yaml:"method"`
	Path    string      `yaml:"path"`
	Query   expr.Source `yaml:"query"`
	Headers expr.Source `yaml:"headers"`

	JSON        expr.Source `yaml:"json"`
	Form        expr.Source `yaml:"form"`
	FormLists   string      `yaml:"form_lists"`
	Body        expr.Source `yaml:"body"`
	BodyBase64  expr.Source `yaml:"body_base64"`
	ContentType string      `yaml:"content_type"`

	target *Target
}

var _ connector.ReadChecker = (*keys)(nil)

func (k *keys) CheckRead(report connector.Report) {
	if method := strings.ToUpper(k.Method); slices.Contains(writingMethods, method) {
		report.Errorf("method", "this request is repeated freely, so it must only read; use GET or POST, not %s", method)
	}
}

func (k *keys) Compile(c connector.Compiler) connector.Template {
	t := &template{method: strings.ToUpper(cmp.Or(k.Method, usualMethods[c.Role()])), pathKey: c.FullKey("path"), isCall: c.Role().IsCall()}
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
	t.query = c.Expr("query", k.Query, policy.KindObject)
	t.headers = k.compileHeaders(c)
	t.body = k.compileBody(c, t.method)
	if c.Role() == connector.Readback {
		k.reviewFilters(c)
	}
	return t
}

type template struct {
	method  string
	path    pathTemplate
	pathKey string
	isCall  bool
	// Each of these is nil if the request has none.
	query   *expr.Expr
	headers *headers
	body    *body
}

func (t *template) Render(ctx context.Context, scope *policy.Scope) (connector.Request, error) {
	path, err := t.path.expand(scope)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.pathKey, err)
	}
	r := &Request{Method: t.method, Path: path}
	if err := t.addQuery(ctx, scope, r); err != nil {
		return nil, err
	}
	if err := t.body.addTo(ctx, scope, r); err != nil {
		return nil, err
	}
	if err := t.headers.addTo(ctx, scope, r); err != nil {
		return nil, err
	}
	return r, t.body.checkMarkup(ctx, scope, r)
}

func (t *template) addQuery(ctx context.Context, scope *policy.Scope, r *Request) error {
	if t.query == nil {
		return nil
	}
	fields, _, err := connector.ObjectBody(ctx, t.query, scope)
	if err != nil {
		return err
	}
	if err := t.checkOverride(ctx, scope, fields); err != nil {
		return err
	}
	query, err := encodeForm(fields, repeatedKeys)
	if err != nil {
		return t.query.Fail(err)
	}
	if query == "" {
		return nil
	}
	r.ExactQuery = t.isCall
	separator := "?"
	if _, fixed, hasQuery := strings.Cut(r.Path, "?"); hasQuery {
		separator = "&"
		// Servers differ in which of two values they take.
		own, _ := url.ParseQuery(fixed) // what it cannot read has no name to clash with
		for name := range own {
			if fields[name] != nil {
				return t.query.Fail(fmt.Errorf("the path already has %q", name))
			}
		}
	}
	// Not every server reads + in a query as a space.
	r.Path += separator + strings.ReplaceAll(query, "+", "%20")
	if err := checkPath(r.Path); err != nil {
		return t.query.Fail(err)
	}
	return nil
}

// methodOverride is the parameter with which many frameworks let a request stand for one of another method.
const methodOverride = "_method"

// checkOverride refuses that parameter, unless the expression itself names it.
func (t *template) checkOverride(ctx context.Context, scope *policy.Scope, fields map[string]any) error {
	if fields[methodOverride] == nil {
		return nil
	}
	without := scope.WithText(strings.NewReplacer(methodOverride, "").Replace)
	if own, _, err := connector.ObjectBody(ctx, t.query, without); err != nil || own[methodOverride] == nil {
		return t.query.Fail(fmt.Errorf("a param cannot give %s, which would change the request's method", methodOverride))
	}
	return nil
}
