package httpconn

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

// Request is a request to an HTTP target.
type Request struct {
	Method string `json:"method"`
	// Path is escaped, has the query, and is appended to the target's URL. For Read it may also be
	// an absolute URL, which must lie on the target.
	Path        string      `json:"path"`
	Headers     http.Header `json:"headers,omitempty"`
	ContentType string      `json:"content_type,omitempty"`
	// At most one of Body and Bytes is set. Bytes is for what need not be text.
	Body  string `json:"body,omitempty"`
	Bytes []byte `json:"body_base64,omitempty"`
	// ExactQuery says that the call must not be sent if the target's URL would replace a part of its query.
	ExactQuery bool `json:"exact_query,omitempty"`

	// MayHaveBase says that the target wrote Path, which may then begin with the path of its URL.
	MayHaveBase bool `json:"-"`
}

// Describe gives each header a line of the operation, so that whatever shows a call shows them too.
func (r *Request) Describe() (operation, body string) {
	lines := []string{r.Method + " " + r.Path}
	if r.ContentType != "" && r.ContentType != jsonType && r.ContentType != formType {
		lines = append(lines, "Content-Type: "+r.ContentType)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		for _, value := range r.Headers[name] {
			lines = append(lines, name+": "+value)
		}
	}
	body = r.Body
	if len(r.Bytes) > 0 {
		lines = append(lines, fmt.Sprintf("(the body is %d bytes, shown in base64)", len(r.Bytes)))
		body = base64.StdEncoding.EncodeToString(r.Bytes)
	}
	return strings.Join(lines, "\n"), body
}

func (r *Request) payload() string { return r.Body + string(r.Bytes) }

// Cursor implements connector.Paged.
func (r *Request) Cursor() string { return strings.TrimSuffix(r.Path+" "+r.Body, " ") }

var errNotAPage = expr.Not(`a URL, a "/path", a "?query", or an object with a path, a json or both`)

// Following changes what next gives, and keeps the rest of the request.
func (r *Request) Following(ctx context.Context, next *expr.Expr, page *policy.Scope) (connector.Paged, error) {
	value, _, err := connector.Body(ctx, next, page)
	if err != nil {
		return nil, err
	}
	changes, isObject := value.(map[string]any)
	if !isObject {
		changes = map[string]any{"path": value}
	}
	following := *r
	for key, change := range changes {
		link, isText := change.(string)
		switch {
		case key == "path" && isText:
			err = following.goTo(link)
		case key == "json" && r.ContentType != formType && hasBody(r.Method):
			following.Body = string(canonical.Encode(change))
			if following.ContentType == "" {
				following.ContentType = jsonType
			}
		case key == "json":
			err = expr.Not("for this request, since only a POST with no form can have a json")
		default:
			err = errNotAPage
		}
		if err != nil {
			return nil, next.Fail(err)
		}
	}
	return &following, nil
}

func (r *Request) goTo(link string) error {
	switch {
	case strings.HasPrefix(link, "?"):
		path, _, _ := strings.Cut(r.Path, "?")
		r.Path = path + link
	case strings.HasPrefix(link, "/") && !strings.HasPrefix(link, "//"), strings.HasPrefix(link, "http://"), strings.HasPrefix(link, "https://"):
		r.Path = link
	default:
		return errNotAPage
	}
	if err := checkPath(r.Path); err != nil {
		return expr.Not("a usable path: " + err.Error())
	}
	return nil
}

// pollRequest reads a link as a Location header may give it: whole, from the host's root, or relative to the call.
func pollRequest(call connector.Request, link string) (connector.Request, error) {
	made, ok := call.(*Request)
	if !ok {
		return nil, connector.ErrBadRequest
	}
	from, fromErr := url.Parse(made.Path)
	to, toErr := url.Parse(link)
	if fromErr != nil || toErr != nil || link == "" {
		return nil, errors.New("it is not a URL")
	}
	to = from.ResolveReference(to)
	to.Fragment = ""
	poll := &Request{Method: http.MethodGet, MayHaveBase: strings.HasPrefix(link, "/")}
	return poll, poll.goTo(to.String())
}
