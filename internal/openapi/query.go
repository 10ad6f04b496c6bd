package openapi

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/remit/remit/internal/connector/httpconn"
	"github.com/remit/remit/internal/plaintext"
)

var (
	errUnwritable = errors.New("it is written in a style that a draft cannot express")
	// impliedHeaders follow from the rest of a request.
	impliedHeaders = strings.Fields("accept accept-encoding content-length content-type host")
)

// addParameter gives a parameter of the query or a header its place, or says why it can have none.
func (r *request) addParameter(p parameter) error {
	lower := strings.ToLower(p.name)
	_, fixed, _ := strings.Cut(r.path, "?")
	switch {
	case p.in == "path", p.in == "body", p.in == "formData", p.in == "header" && slices.Contains(impliedHeaders, lower):
		return nil
	case p.in == "query" && strings.Contains("&"+fixed+"&", "&"+p.name+"&"), p.in == "query" && strings.Contains("&"+fixed, "&"+p.name+"="):
		return nil
	case !usableName(p):
		return errors.New("its name cannot be used")
	case r.schemas.isCredential(p):
		r.addCredential(p)
		return nil
	case p.in == "header" && httpconn.Reserved(p.name), p.in == "query" && lower == "_method":
		return errors.New("no param may frame, route or sign a request")
	case p.in == "header":
		return r.addValue(r.headers, p)
	case p.in == "query":
		return r.addValue(r.query, p)
	}
	return errors.New("a param can go only in the path, the query, a header or the body")
}

func usableName(p parameter) bool {
	if p.in == "header" {
		return httpguts.ValidHeaderFieldName(p.name)
	}
	return p.name != "" && !strings.Contains(p.name, "${") && !strings.ContainsFunc(p.name, plaintext.Hidden)
}

// addCredential leaves a credential to the target, so that no agent holds or chooses one.
func (r *request) addCredential(p parameter) {
	unsigned := len(r.target.credentials) == 0 && p.key() == "header authorization"
	switch {
	case r.target.sets(p):
	case p.required || unsigned:
		r.target.credentials = append(r.target.credentials, keyCredential(p))
	default:
		r.notes.add("Left out the optional %s: credentials belong to the target.", p)
	}
}

// addValue declares a param of the query or a header, and puts its expression in place.
func (r *request) addValue(place object, p parameter) error {
	flat, err := r.schemas.flatten(p.schema)
	if err != nil {
		return err
	}
	kind := typeOf(flat)
	switch {
	case has(place, p.name):
		return errors.New("another parameter has its name")
	case p.mediaType != "" && !isJSON(p.mediaType) && kind != "string":
		return errUnwritable
	case p.mediaType != "":
	case kind == "object" && p.style == "form" && p.explode && has(flat, "properties"):
		return r.addFieldsOf(p, flat)
	case kind == "object" && p.style != "deepObject":
		return errUnwritable
	}
	schema, err := r.schemas.whole(p.schema)
	if err != nil {
		return err
	}
	name := r.declare(p, schema)
	value := "params." + name
	if !p.required {
		value = fmt.Sprintf("object.get(params, %q, null)", name)
	}
	key := p.name
	switch {
	case isJSON(p.mediaType):
		value = unlessNull(value, "json.marshal(value)")
	case kind == "array" && p.separator() != "":
		keepItemsApart(schema, p.separator())
		value = unlessNull(value, joined("value", p.separator()))
	case kind == "array" && p.style == "deepObject" && !strings.HasSuffix(key, "[]"):
		key += "[]"
	}
	place[key] = value
	return nil
}

// addFieldsOf handles an object whose fields are each a name in the query. Only those that it declares can be sent.
func (r *request) addFieldsOf(p parameter, flat object) error {
	properties := asObject(flat["properties"])
	for _, name := range keys(properties) {
		field := parameter{name: name, in: p.in, schema: properties[name], style: "deepObject"}
		field.required = p.required && slices.Contains(asTexts(flat["required"]), name)
		if inner, _ := r.schemas.flatten(field.schema); typeOf(inner) != "object" { // addParameter reports an error
			field.style = "form"
			field.explode = true
		}
		if err := r.addParameter(field); err != nil {
			return err
		}
	}
	return nil
}

// unlessNull is a list of one value or none, since an expression has no "if". A list repeats its key that many times.
func unlessNull(source, result string) string {
	return fmt.Sprintf("[%s | some value in [%s]; not value in {null, []}]", result, source)
}

func joined(list, separator string) string {
	return fmt.Sprintf(`concat(%q, [$"{item}" | some item in %s])`, separator, list)
}

// keepItemsApart refuses an item that would arrive as two.
func keepItemsApart(list object, separator string) {
	items := object{}
	maps.Copy(items, asObject(list["items"]))
	if !has(items, "enum", "not") && (!has(items, "type") || typeOf(items) == "string") {
		items["not"] = object{"type": "string", "pattern": regexp.QuoteMeta(separator)}
		list["items"] = items
	}
}
