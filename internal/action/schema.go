package action

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/conform"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/policy"
)

const draft = "https://json-schema.org/draft/2020-12/schema"

// place is what a subschema describes, which decides whether it may be closed.
type place int

const (
	whole     place = iota // all of one value: it is closed
	part                   // a value that another schema closes; the values inside it are whole
	condition              // a test, whose meaning closing would change
)

// subschemas lists the keywords that hold schemas, and whether they hold them by name.
var subschemas = map[string]struct {
	place place
	named bool
}{
	"properties": {whole, true}, "patternProperties": {whole, true}, "additionalProperties": {whole, false},
	"unevaluatedProperties": {whole, false}, "items": {whole, false}, "prefixItems": {whole, false}, "unevaluatedItems": {whole, false},
	"allOf": {part, false}, "anyOf": {part, false}, "oneOf": {part, false}, "then": {part, false}, "else": {part, false},
	"dependentSchemas": {part, true}, "$defs": {part, true}, "definitions": {part, true},
	"if": {condition, false}, "not": {condition, false}, "contains": {condition, false}, "propertyNames": {condition, false},
}

// combiners are the keywords through which other schemas may declare a value's fields.
var combiners = []string{"$ref", "allOf", "anyOf", "oneOf", "then", "else", "dependentSchemas"}

// keywords is all that a schema may say. JSON Schema itself ignores a misspelt keyword, and the limit with it.
var keywords = append(slices.Sorted(maps.Keys(subschemas)), strings.Fields(`$schema $ref $anchor $comment type enum const required
	minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern format
	minItems maxItems uniqueItems minContains maxContains minProperties maxProperties dependentRequired
	title description default examples deprecated readOnly writeOnly`)...)

var formats = strings.Fields(`date date-time time duration email hostname ipv4 ipv6 uri uri-reference iri iri-reference
	uri-template uuid json-pointer regex semver`)

// KnowsFormat reports whether a schema may name this format.
func KnowsFormat(name string) bool { return slices.Contains(formats, name) }

// params closes and compiles the schema, and returns the shape of what it lets through.
func (c *compiler) params(schema map[string]any) *policy.Shape {
	if schema == nil {
		schema = map[string]any{}
	}
	if declared, ok := schema["type"]; ok && declared != "object" {
		c.Errorf("params.type", `params are always an object; write "type: object", in lower case, or leave it out`)
	}
	schema["type"] = "object"
	before := len(c.problems)
	c.references = c.newReferences(schema)
	c.close("params", schema, whole, nil)
	c.closeCopies(schema)
	if len(c.problems) > before {
		return nil
	}
	const location = "remit:///params"
	library := conform.NewCompiler()
	var compiled *jsonschema.Schema
	err := library.AddResource(location, schema)
	if err == nil {
		compiled, err = library.Compile(location)
	}
	if err == nil {
		c.action.schema, err = conform.Prepare(compiled)
	}
	if err != nil {
		c.invalidSchema(err)
		return nil
	}
	c.action.Schema = canonical.Encode(schema)
	return shapeOf(compiled)
}

func (c *compiler) invalidSchema(err error) {
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if failure, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			for _, cause := range causes(failure) {
				for len(cause.Causes) > 0 {
					cause = cause.Causes[0]
				}
				c.Errorf(c.references.keyOf(cause.InstanceLocation), "%s", cause.ErrorKind.LocalizedString(english))
			}
			return
		}
	}
	c.Errorf("params", "%v", err)
}

func causes(failure *jsonschema.ValidationError) (leaves []*jsonschema.ValidationError) {
	switch failure.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf, *kind.PropertyNames:
		// No one branch is the cause.
	default:
		for _, cause := range failure.Causes {
			leaves = append(leaves, causes(cause)...)
		}
	}
	if len(leaves) == 0 {
		return []*jsonschema.ValidationError{failure}
	}
	return leaves
}

// close makes a schema refuse undeclared fields unless it says otherwise. closed holds the
// properties that an enclosing schema declares for the same value, and so closes itself.
func (c *compiler) close(key string, value any, at place, closed map[string]any) {
	schema, ok := value.(map[string]any)
	if !ok {
		return
	}
	properties, _ := schema["properties"].(map[string]any)
	// Every reference to an anchor is redirected, and a copy would declare it twice.
	delete(schema, "$anchor")
	capCounts(schema)
	// In order, so that copies get the same names on every replica.
	for _, keyword := range slices.Sorted(maps.Keys(schema)) {
		value := schema[keyword]
		c.keyword(key+"."+keyword, keyword, value)
		inner, ok := subschemas[keyword]
		if !ok {
			continue
		}
		found := children(value, inner.named)
		for _, name := range slices.Sorted(maps.Keys(found)) {
			childAt := inner.place
			childClosed := map[string]any(nil)
			if outer, refines := closed[strings.TrimPrefix(name, ".")].(map[string]any); at == condition {
				childAt = condition
			} else if refines && keyword == "properties" && describesFields(outer) {
				childAt = condition
			} else if slices.Contains(combiners, keyword) {
				childClosed = properties
			}
			c.close(key+"."+keyword+name, found[name], childAt, childClosed)
		}
	}
	closedByReference := c.refer(key, schema, at)
	if at == whole && !closedByReference && !has(schema, "additionalProperties", "unevaluatedProperties") {
		c.seal(key, schema, properties)
	}
}

// refer redirects a schema's reference, if it needs a copy. It reports whether that copy describes the whole value.
func (c *compiler) refer(key string, schema map[string]any, at place) (describesWhole bool) {
	reference, _ := schema["$ref"].(string)
	if !has(schema, "$ref") || followedInPlace(reference) {
		return false
	}
	delete(schema, "$ref")
	if at == whole && (has(schema, combiners...) || has(schema, "properties", "patternProperties", "additionalProperties", "unevaluatedProperties")) {
		at = part
	}
	redirected, err := c.references.redirect(reference, at)
	if err != nil {
		c.Errorf(key+".$ref", "%v", err)
	}
	schema["$ref"] = redirected
	return at == whole
}

// closeCopies closes what references have copied, which may refer to more, and adds it to the schema.
func (c *compiler) closeCopies(schema map[string]any) {
	for i := 0; i < len(c.references.copies); i++ {
		entry := c.references.copies[i]
		c.close(entry.key, entry.schema, entry.at, nil)
		if !has(schema, "$defs") {
			schema["$defs"] = map[string]any{}
		}
		// The library refuses a $defs of any other type.
		if definitions, ok := schema["$defs"].(map[string]any); ok {
			definitions[entry.name] = entry.schema
		}
	}
}

var counts = strings.Fields("minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties")

// capCounts lowers a count that the library would overflow on: it reads minItems: 1e99 as 0. No value is as long as either.
func capCounts(schema map[string]any) {
	for _, keyword := range counts {
		number, _ := schema[keyword].(json.Number)
		if count, _ := number.Float64(); count >= math.MaxInt64 {
			schema[keyword] = json.Number(strconv.Itoa(math.MaxInt32))
		}
	}
}

func (c *compiler) seal(key string, schema, properties map[string]any) {
	types, _ := schema["type"].([]any)
	switch {
	case has(schema, combiners...):
		schema["unevaluatedProperties"] = false
	case has(schema, "properties", "patternProperties") || schema["type"] == "object" || slices.Contains(types, any("object")):
		schema["additionalProperties"] = false
		required, _ := schema["required"].([]any)
		for _, name := range required {
			if name, ok := name.(string); ok && !has(properties, name) && !has(schema, "patternProperties") {
				c.Errorf(key+".required", "%q is required but is not among the properties%s", name, suggest.Hint(name, slices.Sorted(maps.Keys(properties))))
			}
		}
	}
}

func describesFields(schema map[string]any) bool { return has(schema, "properties", "items", "$ref") }

func (c *compiler) keyword(key, keyword string, value any) {
	text, _ := value.(string)
	switch {
	case !slices.Contains(keywords, keyword) && !strings.HasPrefix(keyword, "x-"):
		c.Errorf(key, "unknown schema keyword %q%s", keyword, suggest.Hint(keyword, keywords))
	case keyword == "$schema" && strings.TrimSuffix(text, "#") != draft:
		c.Errorf(key, "schemas are read as draft 2020-12; remove this key")
	case keyword == "format" && !slices.Contains(formats, text):
		c.Errorf(key, "unknown format %q%s", text, suggest.Hint(text, formats))
	}
}

// children are the schemas under a keyword, each by what it adds to the keyword's path.
func children(value any, named bool) map[string]any {
	found := map[string]any{}
	if list, ok := value.([]any); ok {
		for i, child := range list {
			found["."+strconv.Itoa(i)] = child
		}
	} else if byName, ok := value.(map[string]any); ok && named {
		for name, child := range byName {
			found["."+name] = child
		}
	} else {
		found[""] = value
	}
	return found
}

func has(schema map[string]any, keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool {
		_, ok := schema[keyword]
		return ok
	})
}
