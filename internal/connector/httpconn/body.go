package httpconn

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"mime"
	"strings"
	"unicode/utf8"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

// body is a request's one key that gives a body.
type body struct {
	key         string
	value       *expr.Expr
	contentType string
	lists       listStyle
}

func (k *keys) compileBody(c connector.Compiler, method string) *body {
	var b *body
	for _, form := range []struct {
		key, usualType string
		source         expr.Source
		want           policy.Kind
	}{
		{"json", jsonType, k.JSON, policy.KindObject | policy.KindArray},
		{"form", formType, k.Form, policy.KindObject},
		{"body", "text/plain; charset=utf-8", k.Body, policy.KindString},
		{"body_base64", "application/octet-stream", k.BodyBase64, policy.KindString},
	} {
		switch {
		case form.source == "":
		case b != nil:
			c.Errorf(form.key, "give %s or %s, not both", b.key, form.key)
		case !hasBody(method):
			c.Errorf("method", "a %s has no body; put the values in the path or the query, or use POST", method)
			return nil
		default:
			b = &body{key: form.key, value: c.Expr(form.key, form.source, form.want), contentType: cmp.Or(k.ContentType, form.usualType), lists: listStyle(k.FormLists)}
		}
	}
	k.checkBodyOptions(c, b != nil)
	return b
}

func (k *keys) checkBodyOptions(c connector.Compiler, hasOne bool) {
	mediaType, _, err := mime.ParseMediaType(k.ContentType)
	switch {
	case k.ContentType == "":
	case !hasOne:
		c.Errorf("content_type", "this works only with a body")
	case err != nil || !strings.Contains(mediaType, "/") || strings.ContainsAny(k.ContentType, "\r\n"):
		c.Errorf("content_type", "expected fixed text such as application/xml; for one that varies, set Content-Type under headers")
	}
	switch style := listStyle(k.FormLists); {
	case style == "":
	case style != indexedKeys && style != repeatedKeys:
		c.Errorf("form_lists", "expected %s or %s", indexedKeys, repeatedKeys)
	case k.Form == "":
		c.Errorf("form_lists", "this works only with form")
	}
}

func (b *body) addTo(ctx context.Context, scope *policy.Scope, r *Request) error {
	if b == nil {
		return nil
	}
	value, encoded, err := connector.Body(ctx, b.value, scope)
	if err != nil {
		return err
	}
	r.ContentType = b.contentType
	fields, isObject := value.(map[string]any)
	text, isText := value.(string)
	switch {
	case b.key == "json":
		r.Body = string(encoded)
	case b.key == "form" && isObject:
		r.Body, err = encodeForm(fields, b.lists)
	case b.key == "form":
		err = expr.Not("an object")
	case !isText:
		err = expr.Not("a string")
	case b.key == "body":
		r.Body = text
		err = checkUTF8(text)
	default:
		r.Bytes, err = decodeBase64(text)
	}
	if err != nil {
		return b.value.Fail(err)
	}
	return nil
}

// checkUTF8 refuses what could not be pinned as text, such as the result of base64.decode.
func checkUTF8(text string) error {
	if !utf8.ValidString(text) {
		return expr.Not("UTF-8; send bytes with body_base64")
	}
	return nil
}

func decodeBase64(text string) ([]byte, error) {
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", expr.Not("standard base64, with its padding"), err)
	}
	return decoded, nil
}
