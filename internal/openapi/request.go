package openapi

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/connector/httpconn"
)

// request is one operation, as the keys of an action.
type request struct {
	op      *operation
	schemas *translator
	notes   notes
	target  target

	// properties and required are those of the action's params.
	properties object
	required   []string
	names      namer
	params     object

	// path is a template, and resource the inside of a Rego template string.
	path     string
	resource string
	// pathParams are the params in the path, in order.
	pathParams []string
	// query and headers hold an expression for each name, and body the call's keys that give its body.
	query   object
	headers object
	body    object
}

// notes are what the reader of a drafted action should know, each said once.
type notes struct {
	lines    []string
	keywords object
}

func (n *notes) add(format string, args ...any) {
	const most = 50
	line := fmt.Sprintf(format, args...)
	if len(n.lines) < most && !slices.Contains(n.lines, line) {
		n.lines = append(n.lines, line)
	}
}

func (n *notes) dropped(keyword string) {
	if keyword != "default" { // which limits nothing
		n.keywords[prose(keyword)] = true
	}
}

// request translates an operation, and as many of its schemas as there is room for.
func (d *Document) request(op *operation, room int) (*request, error) {
	if op.unreadable != nil {
		return nil, op.unreadable
	}
	if op.method == "OPTIONS" || op.method == "TRACE" {
		return nil, fmt.Errorf("an action cannot use the method %s", op.method)
	}
	r := &request{op: op, notes: notes{keywords: object{}}, properties: object{}, names: namer{}, query: object{}, headers: object{}, body: object{}}
	r.schemas = &translator{Document: d, notes: &r.notes, room: room, defined: map[uintptr]string{}, names: namer{}}
	parameters, err := d.parameters(op)
	if err != nil {
		return nil, err
	}
	r.target, err = d.target(op)
	if err != nil {
		return nil, err
	}
	r.names.take(bodyParam)
	if err := r.addPath(parameters); err != nil {
		return nil, err
	}
	for _, p := range parameters {
		err := r.addParameter(p)
		if err != nil && p.required {
			return nil, fmt.Errorf("it needs the %s, but %w", p, err)
		}
		if err != nil {
			r.notes.add("Left out the optional %s: %v.", p, err)
		}
	}
	if err := r.addBody(parameters); err != nil {
		return nil, err
	}
	return r, r.finishParams()
}

func (r *request) finishParams() error {
	definitions, err := r.schemas.definitions()
	r.params = object{"type": "object", "properties": r.properties}
	if len(r.required) > 0 {
		r.params["required"] = listOf(r.required)
	}
	if len(definitions) > 0 {
		r.params["$defs"] = definitions
	}
	for _, keyword := range action.Adapt(r.params) {
		r.notes.dropped(keyword)
	}
	return err
}

var regoKeywords = strings.Fields("and as contains default else every false if import in not null or package some true with")

// declare adds a param under a name that both Rego and a path template can take, and gives that name.
func (r *request) declare(p parameter, schema object) string {
	name := identifier(p.name)
	if name == "" || name[0] <= '9' || slices.Contains(regoKeywords, name) || r.names[strings.ToLower(name)] > 0 {
		name = strings.TrimSuffix(p.in+"_"+name, "_")
	}
	name = r.names.take(name)
	describe(schema, p.description)
	r.properties[name] = schema
	if p.required {
		r.required = append(r.required, name)
	}
	return name
}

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
			p := parameter{name: strings.Trim(variable, "{}"), in: "path", required: true, style: "simple"}
			if at := slices.IndexFunc(parameters, func(other parameter) bool { return other.key() == p.key() }); at >= 0 {
				p = parameters[at]
			}
			path, resource, err := r.pathVariable(p)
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
func (r *request) pathVariable(p parameter) (path, resource string, err error) {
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

var (
	errUnwritable = errors.New("it is written in a style that a draft cannot express")
	// impliedHeaders follow from the rest of a request.
	impliedHeaders = strings.Fields("accept accept-encoding content-length content-type host")
)

func (r *request) addParameter(p parameter) error {
	lower := strings.ToLower(p.name)
	_, fixed, _ := strings.Cut(r.path, "?")
	switch {
	case p.in == "path", p.in == "body", p.in == "formData", p.in == "header" && slices.Contains(impliedHeaders, lower):
		return nil
	case p.in == "query" && strings.Contains("&"+fixed+"&", "&"+p.name+"&"), p.in == "query" && strings.Contains("&"+fixed, "&"+p.name+"="):
		return nil
	case p.name == "" || strings.Contains(p.name, "${") || p.in == "header" && !httpguts.ValidHeaderFieldName(p.name):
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
