package openapi

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// addPath writes the path and the resource, and declares the params in them.
func (r *request) addPath(parameters []parameter) error {
	// Some documents tell two operations on one path apart by a fragment, which is never sent.
	template, _, _ := strings.Cut(r.op.path, "#")
	if !strings.HasPrefix(template, "/") {
		return errors.New("its path does not begin with /")
	}
	type forms struct{ path, resource string }
	done := map[string]forms{}
	literals := placeholder.Split(template, -1)
	for i, variable := range placeholder.FindAllString(template, -1) {
		if _, seen := done[variable]; !seen {
			p := parameter{name: strings.Trim(variable, "{}+*"), in: "path", required: true, style: "simple"}
			if strings.ContainsAny(variable, "+*") {
				r.notes.add("A / in the %s is sent as %%2F, though the document may mean it to stand for several segments.", p)
			}
			if at := slices.IndexFunc(parameters, func(other parameter) bool { return other.key() == p.key() }); at >= 0 {
				p = parameters[at]
			}
			path, resource, err := r.pathVariable(p, r.schemas.endsEveryPath(template, variable))
			if err != nil {
				return fmt.Errorf("it needs the %s, but %w", p, err)
			}
			done[variable] = forms{path, resource}
		}
		r.path += escapeLiteral(literals[i]) + done[variable].path
		r.resource += escapeLiteral(literals[i]) + done[variable].resource
	}
	r.path += escapeLiteral(literals[len(literals)-1])
	r.resource += escapeLiteral(literals[len(literals)-1])
	return nil
}

// notInURL also finds a $ at the end, where a variable may follow it.
var notInURL = regexp.MustCompile(`%[0-9A-Fa-f]{2}|[^\w!$&'()+,./:;=?@~-]|\$$`)

func escapeLiteral(text string) string {
	return notInURL.ReplaceAllStringFunc(text, func(found string) string {
		if len(found) == len("%20") && found[0] == '%' {
			return found
		}
		return strings.ReplaceAll(url.QueryEscape(found), "+", "%20")
	})
}

// pathVariable declares a param of the path. In the resource it is escaped too, so that a / in it cannot reach another's grant.
func (r *request) pathVariable(p parameter, mayHoldSlash bool) (path, resource string, err error) {
	flat, err := r.schemas.flatten(p.schema)
	if err != nil {
		return "", "", err
	}
	kind := typeOf(flat)
	if kind == "object" || p.mediaType != "" || kind == "array" && p.separator() != "," {
		return "", "", errUnwritable
	}
	schema, err := r.schemas.whole(p.schema)
	if err != nil {
		return "", "", err
	}
	switch {
	case slices.Contains(jsonTypes, kind):
		schema["type"] = kind
	case !has(flat, "oneOf", "anyOf", "type", "enum"):
		kind = "string"
		schema["type"] = kind
	}
	if !mayHoldSlash && kind != "integer" && kind != "number" && kind != "boolean" {
		refuseSlash(schema)
	}
	name := r.declare(p, schema)
	r.pathParams = append(r.pathParams, name)
	value := "params." + name
	prefix := map[string]string{"label": ".", "matrix": ";" + url.QueryEscape(p.name) + "="}[p.style]
	switch kind {
	case "integer":
		resource = value
	case "string":
		resource = "urlquery.encode(" + value + ")"
	case "array":
		keepItemsApart(schema, ",")
		resource = "urlquery.encode(" + joined(value, ",") + ")"
	default:
		resource = `urlquery.encode($"{` + value + `}")`
	}
	return prefix + "{" + value + "}", prefix + "{" + resource + "}", nil
}

// endsEveryPath reports whether a / in a variable could reach no other operation of the document. Remit sends
// it as %2F, but some servers decode that before they route.
func (d *Document) endsEveryPath(template, variable string) bool {
	own := strings.Split(template, "/")
	if strings.Count(template, variable) > 1 || !strings.Contains(own[len(own)-1], variable) {
		return false
	}
	mayMeet := func(a, b string) bool { return a == b || strings.Contains(a+b, "{") }
	return !slices.ContainsFunc(d.operations, func(other *operation) bool {
		longer := strings.Count(other.path, "/") >= len(own)
		return longer && slices.EqualFunc(own, strings.Split(other.path, "/")[:len(own)], mayMeet)
	})
}

// refuseSlash keeps a text, or each text of a list, to one segment. Some servers take \ for / too.
func refuseSlash(schema object) {
	const oneSegment = `^[^/\\]*$`
	if schema["type"] == "array" {
		items := object{}
		maps.Copy(items, asObject(schema["items"]))
		schema["items"] = items
		schema = items
	}
	switch {
	case has(schema, "enum", "const"):
	case has(schema, "pattern"):
		schema["allOf"] = append(slices.Clone(asList(schema["allOf"])), object{"pattern": oneSegment})
	default:
		schema["pattern"] = oneSegment
	}
}
