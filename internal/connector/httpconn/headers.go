package httpconn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

const maxRequestHeaderBytes = 16 << 10

// reserved are the headers that frame, route or sign a request, or that make it another.
var reserved = strings.Fields(`accept-encoding authorization connection content-length cookie expect forwarded host keep-alive
	proxy-authorization proxy-connection te trailer transfer-encoding upgrade via traceparent tracestate baggage
	x-forwarded-for x-forwarded-host x-forwarded-proto x-http-method x-http-method-override x-method-override x-original-url x-rewrite-url
	webhook-id webhook-signature webhook-timestamp x-amz-content-sha256 x-amz-date x-amz-security-token`)

// Reserved reports whether no request may set a header.
func Reserved(header string) bool { return slices.Contains(reserved, strings.ToLower(header)) }

// headers are those of one request. Their names are written out in the bundle, so no param can add one.
type headers struct{ values *expr.Expr }

func (k *keys) compileHeaders(c connector.Compiler) *headers {
	values := c.Expr("headers", k.Headers, policy.KindObject)
	if values == nil {
		return nil
	}
	names, fixed := values.Keys()
	if !fixed {
		c.Errorf("headers", "write out each header's name, as in {If-Match: params.etag}, so that no param can add one; a value of null leaves its header out")
	}
	seen := map[string]bool{}
	for _, name := range names {
		lower := strings.ToLower(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			c.Errorf("headers", "%q is not a header's name", name)
		case seen[lower]:
			c.Errorf("headers", "the header %s is set twice", name)
		case Reserved(name):
			c.Errorf("headers", "a request cannot set %s, which belongs to HTTP itself or to the target's sign-in", name)
		case k.target.sets(name):
			c.Errorf("headers", "the target sets %s, and a request cannot replace it", name)
		case lower == "content-type" && (k.ContentType != "" || k.Body == "" && k.BodyBase64 == ""):
			c.Errorf("headers", "Content-Type can vary only for a body or body_base64 that has no content_type")
		}
		seen[lower] = true
	}
	return &headers{values}
}

func (t *Target) sets(header string) bool {
	own := append(slices.Collect(maps.Keys(t.Headers)), t.IdempotencyHeader, t.AttemptHeader)
	return slices.ContainsFunc(own, func(name string) bool { return strings.EqualFold(name, header) })
}

func (h *headers) addTo(ctx context.Context, scope *policy.Scope, r *Request) error {
	if h == nil {
		return nil
	}
	fields, encoded, err := connector.ObjectBody(ctx, h.values, scope)
	if err != nil {
		return err
	}
	if len(encoded) > maxRequestHeaderBytes {
		return h.values.Fail(fmt.Errorf("they are larger than %d KiB", maxRequestHeaderBytes>>10))
	}
	r.Headers = http.Header{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if err := addHeader(r.Headers, name, fields[name]); err != nil {
			return h.values.Fail(fmt.Errorf("%s: %w", name, err))
		}
	}
	if chosen := r.Headers.Get("Content-Type"); chosen != "" {
		r.ContentType = chosen
		r.Headers.Del("Content-Type")
	}
	return nil
}

func addHeader(header http.Header, name string, value any) error {
	values, isList := value.([]any)
	if !isList {
		values = []any{value}
	}
	for _, item := range values {
		text, ok := canonical.Text(item)
		switch {
		case item == nil:
		case !ok:
			return expr.Not("text, a number, true or false, or a list of those")
		// Spaces at either end would be dropped on the way, after an approver had seen them.
		case !httpguts.ValidHeaderFieldValue(text) || strings.TrimSpace(text) != text:
			return errors.New("a header's value is one line of text, with no space at either end")
		default:
			header.Add(name, text)
		}
	}
	return nil
}
