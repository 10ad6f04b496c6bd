package openapi

import (
	"errors"
	"fmt"
	"mime"
	"slices"
	"strings"

	"github.com/remit/remit/internal/canonical"
)

// bodyParam holds the whole body, so that none of its fields can clash with another parameter.
const bodyParam = "body"

// encoding is how a body is written. Of those that an operation offers, the lowest is chosen.
type encoding int

const (
	plainJSON encoding = iota
	otherJSON
	form
	text
	binary
	multipart
)

// offer is one of the bodies that an operation takes.
type offer struct {
	mediaType string
	schema    any
	// fields says how a form writes its fields, where that is not the usual way.
	fields []parameter
}

func baseType(mediaType string) string {
	base, _, _ := mime.ParseMediaType(mediaType) // a bad one is empty, or has only bad parameters
	return base
}

func isJSON(mediaType string) bool {
	base := baseType(mediaType)
	return strings.HasSuffix(base, "/json") || strings.HasSuffix(base, "+json")
}

func (d *Document) encodingOf(o offer) encoding {
	base := baseType(o.mediaType)
	flat, _ := d.flatten(o.schema) // whoever translates it reports that
	bytes := flat["format"] == "binary" || flat["type"] == "file"
	switch {
	case strings.HasPrefix(base, "multipart/"):
		return multipart
	case bytes:
		return binary
	case base == "application/json", base == "*/*" && len(flat) > 0:
		return plainJSON
	case isJSON(base):
		return otherJSON
	case base == "application/x-www-form-urlencoded" && typeOf(flat) != "string":
		return form
	case strings.HasPrefix(base, "text/"), slices.ContainsFunc(textEndings, func(ending string) bool { return strings.HasSuffix(base, ending) }):
		return text
	}
	return binary
}

var textEndings = strings.Fields("/xml +xml yaml ndjson /graphql /sql /jwt urlencoded")

// offers gives the bodies that an operation takes, and whether it needs one.
func (d *Document) offers(op *operation, parameters []parameter) (offers []offer, required bool, err error) {
	if d.swagger {
		offers, required = d.swaggerOffers(op, parameters)
		return offers, required, nil
	}
	body, err := d.follow(op.spec["requestBody"])
	content := asObject(body["content"])
	for _, mediaType := range keys(content) {
		media := asObject(content[mediaType])
		o := offer{mediaType: mediaType, schema: media["schema"]}
		for _, name := range keys(asObject(media["encoding"])) {
			field := parameter{name: name}
			field.readStyle(asObject(asObject(media["encoding"])[name]), "form")
			o.fields = append(o.fields, field)
		}
		offers = append(offers, o)
	}
	return offers, body["required"] == true, err
}

func (d *Document) swaggerOffers(op *operation, parameters []parameter) (offers []offer, required bool) {
	consumes := asTexts(op.spec["consumes"])
	if !has(op.spec, "consumes") {
		consumes = asTexts(d.root["consumes"])
	}
	fields := slices.DeleteFunc(slices.Clone(parameters), func(p parameter) bool { return p.in != "formData" })
	if len(fields) > 0 {
		return []offer{swaggerForm(fields, consumes)}, slices.ContainsFunc(fields, func(p parameter) bool { return p.required })
	}
	at := slices.IndexFunc(parameters, func(p parameter) bool { return p.in == "body" })
	if at < 0 {
		return nil, false
	}
	if len(consumes) == 0 {
		consumes = []string{"application/json"}
	}
	for _, mediaType := range consumes {
		offers = append(offers, offer{mediaType: mediaType, schema: parameters[at].schema})
	}
	return offers, parameters[at].required
}

func swaggerForm(fields []parameter, consumes []string) offer {
	o := offer{mediaType: "application/x-www-form-urlencoded", fields: fields}
	accepts := func(base string) bool {
		return slices.ContainsFunc(consumes, func(mediaType string) bool { return baseType(mediaType) == base })
	}
	onlyMultipart := accepts("multipart/form-data") && !accepts(o.mediaType)
	properties := object{}
	var required []any
	for _, field := range fields {
		properties[field.name] = field.schema
		if field.required {
			required = append(required, field.name)
		}
		if onlyMultipart || asObject(field.schema)["type"] == "file" {
			o.mediaType = "multipart/form-data"
		}
	}
	o.schema = object{"type": "object", "properties": properties, "required": required}
	return o
}

func (r *request) addBody(parameters []parameter) error {
	offers, required, err := r.schemas.offers(r.op, parameters)
	switch {
	case err != nil || len(offers) == 0:
		return err
	case r.op.readOnly() && required:
		return fmt.Errorf("it needs a body, and a %s has none", r.op.method)
	case r.op.readOnly():
		r.notes.add("Left out the optional body: a %s has none.", r.op.method)
		return nil
	}
	best := slices.MinFunc(offers, func(a, b offer) int { return int(r.schemas.encodingOf(a) - r.schemas.encodingOf(b)) })
	switch how := r.schemas.encodingOf(best); how {
	case multipart:
		return errors.New("its body is multipart, which Remit does not write")
	case text:
		r.addRawBody("body", best.mediaType, object{"type": "string", "description": "The whole body, as " + prose(best.mediaType) + "."})
	case binary:
		r.addRawBody("body_base64", best.mediaType, object{"type": "string", "description": "The bytes of the body, in standard base64."})
	default:
		return r.addStructuredBody(best, how, required)
	}
	return nil
}

func (r *request) addRawBody(key, mediaType string, schema object) {
	r.properties[bodyParam] = schema
	r.required = append(r.required, bodyParam)
	r.body[key] = "params." + bodyParam
	if !strings.Contains(mediaType, "*") {
		r.body["content_type"] = mediaType
		return
	}
	// For a range such as image/*, the caller says which.
	family, _, _ := strings.Cut(mediaType, "/")
	pattern := "^" + identifier(family) + "/"
	if identifier(family) == "" {
		pattern = `^\w+/`
	}
	p := parameter{name: "content_type", in: "header", required: true}
	r.headers["Content-Type"] = "params." + r.declare(p, object{"type": "string", "pattern": pattern})
}

func (r *request) addStructuredBody(o offer, how encoding, required bool) error {
	flat, err := r.schemas.flatten(o.schema)
	if err != nil {
		return err
	}
	schema, err := r.schemas.whole(o.schema)
	if err != nil {
		return err
	}
	r.properties[bodyParam] = schema
	r.withholdCredentials(schema, how)
	// A call always sends its body, so the param may be left out only where {} would do.
	value := fmt.Sprintf("object.get(params, %q, {})", bodyParam)
	if required || typeOf(flat) != "object" || has(schema, "required", "anyOf", "minProperties") {
		value = "params." + bodyParam
		r.required = append(r.required, bodyParam)
	}
	switch {
	case how == form:
		r.addForm(value, o.fields, schema)
		return nil
	case slices.Contains([]string{"string", "integer", "number", "boolean"}, typeOf(flat)):
		r.body["body"] = "json.marshal(" + value + ")"
		r.body["content_type"] = "application/json"
	default:
		r.body["json"] = value
	}
	// For a range such as application/*+json, plain JSON will do.
	if o.mediaType != "application/json" && !strings.Contains(o.mediaType, "*") {
		r.body["content_type"] = o.mediaType
	}
	return nil
}

// withholdCredentials removes a form's field that has the name of a key in the query, since many servers read both alike.
func (r *request) withholdCredentials(schema object, how encoding) {
	for _, name := range keys(asObject(schema["properties"])) {
		p := parameter{name: name, in: "query"}
		if how != form || !r.target.sets(p) && name != "_method" {
			continue
		}
		r.notes.add("Left out the field %q: no param may route or sign a request.", prose(name))
		delete(asObject(schema["properties"]), name)
		schema["required"] = slices.DeleteFunc(asList(schema["required"]), func(other any) bool { return other == name })
	}
}

func (r *request) addForm(value string, fields []parameter, schema object) {
	r.body["form"] = value
	if slices.ContainsFunc(fields, func(field parameter) bool { return field.style == "deepObject" }) {
		return
	}
	r.body["form_lists"] = "repeat"
	var lists []string
	for _, field := range fields {
		property := asObject(asObject(schema["properties"])[field.name])
		if typeOf(property) == "array" && field.separator() != "" {
			keepItemsApart(property, field.separator())
			source := fmt.Sprintf("object.get(params, [%q, %s], null)", bodyParam, regoString(field.name))
			lists = append(lists, regoString(field.name)+": "+unlessNull(source, joined("value", field.separator())))
		}
	}
	if len(lists) > 0 {
		r.body["form"] = fmt.Sprintf("object.union(%s, {%s})", value, strings.Join(lists, ", "))
	}
}

func regoString(text string) string { return string(canonical.Encode(text)) }
