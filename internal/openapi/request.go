package openapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/foreign"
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
	if keyword != "default" && keyword != "" { // a default limits nothing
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
	var loosened []foreign.Note
	r.params, loosened = foreign.Adapt(r.params, foreign.Options{Room: bundle.MaxBytes})
	for _, note := range loosened {
		r.notes.dropped(note.Keyword)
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
