package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// parameter is a Swagger or OpenAPI parameter, in the terms of OpenAPI 3.
type parameter struct {
	name        string
	in          string
	required    bool
	description any
	schema      any
	style       string
	explode     bool
	// mediaType is set if the value is written as a document, such as JSON, and not by style.
	mediaType string
}

// separators are what stands between the items of a list that is sent as one value, by style or collectionFormat.
var separators = map[string]string{
	"form": ",", "simple": ",", "spaceDelimited": " ", "pipeDelimited": "|",
	"csv": ",", "ssv": " ", "tsv": "\t", "pipes": "|",
}

// separator is empty for a list that repeats its key.
func (p parameter) separator() string {
	if p.explode && p.style != "simple" {
		return ""
	}
	return separators[p.style]
}

func (p parameter) String() string {
	return fmt.Sprintf("%s parameter %q", prose(p.in), prose(p.name))
}

// key is the same for two declarations of one parameter.
func (p parameter) key() string {
	if p.in == "header" {
		return "header " + strings.ToLower(p.name)
	}
	return p.in + " " + p.name
}

// parameters gives those of the operation and of its path. The operation's own win.
func (d *Document) parameters(op *operation) ([]parameter, error) {
	var list []parameter
	seen := map[string]bool{}
	for _, value := range slices.Concat(asList(op.spec["parameters"]), asList(op.item["parameters"])) {
		spec, err := d.follow(value)
		if err != nil {
			return nil, err
		}
		p := d.parameter(spec)
		if !seen[p.key()] {
			list = append(list, p)
		}
		seen[p.key()] = true
	}
	return list, nil
}

func (d *Document) parameter(spec object) parameter {
	p := parameter{name: asText(spec["name"]), in: asText(spec["in"]), description: spec["description"], schema: spec["schema"]}
	p.required = spec["required"] == true || p.in == "path"
	if p.schema == nil {
		// Swagger puts a schema's keywords in the parameter itself.
		schema := maps.Clone(spec)
		for _, key := range strings.Fields("name in required allowEmptyValue allowReserved style explode content") {
			delete(schema, key)
		}
		p.schema = schema
	}
	if content := asObject(spec["content"]); len(content) > 0 {
		p.mediaType = keys(content)[0]
		p.schema = asObject(content[p.mediaType])["schema"]
	}
	switch {
	case d.swagger:
		p.style = cmp.Or(asText(spec["collectionFormat"]), "csv")
		p.explode = p.style == "multi"
	case p.in == "path" || p.in == "header":
		p.readStyle(spec, "simple")
	default:
		p.readStyle(spec, "form")
	}
	return p
}

func (p *parameter) readStyle(spec object, usual string) {
	p.style = cmp.Or(asText(spec["style"]), usual)
	p.explode = spec["explode"] == true || spec["explode"] == nil && p.style == "form"
}
