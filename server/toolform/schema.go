package toolform

import (
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// object is a JSON object. A schema is one, or true, or false.
type object = map[string]any

// Portable rewrites an action's schema into one that the common clients and models' APIs take, since one
// tool that they refuse fails the whole list. The result allows all that the original did, and may allow
// more: Remit still holds each call to the original. It returns the param for each argument that it renamed.
// The schema then has properties, even if they are empty.
func Portable(schema map[string]any) (renamed map[string]string) {
	keepRootForReferences(schema)
	flatten(schema)
	spellOut(schema)
	return renameProperties(schema)
}

// objectAt gives the object under a key, and puts an empty one there if there is none.
func objectAt(parent object, key string) object {
	found, ok := parent[key].(object)
	if !ok {
		found = object{}
		parent[key] = found
	}
	return found
}

// The keywords that hold schemas, by the form in which they do.
var (
	holdOne   = strings.Fields("items contains not if then else additionalProperties unevaluatedProperties unevaluatedItems propertyNames")
	holdList  = strings.Fields("allOf anyOf oneOf prefixItems")
	holdNamed = strings.Fields("properties patternProperties dependentSchemas $defs definitions")
)

// walk calls visit with a schema, and then with each one inside it that is an object.
func walk(value any, visit func(object)) {
	schema, ok := value.(object)
	if !ok {
		return
	}
	visit(schema)
	for _, inner := range schemasUnder(schema, slices.Concat(holdOne, holdList, holdNamed)...) {
		walk(inner, visit)
	}
}

func schemasUnder(schema object, keywords ...string) (found []any) {
	for _, keyword := range keywords {
		switch value := schema[keyword].(type) {
		case []any:
			found = append(found, value...)
		case object:
			if !slices.Contains(holdNamed, keyword) {
				found = append(found, value)
				continue
			}
			for _, name := range slices.Sorted(maps.Keys(value)) {
				found = append(found, value[name])
			}
		}
	}
	return found
}

// keepRootForReferences points references to the whole schema at a copy, which what is done to the top leaves alone.
func keepRootForReferences(schema object) {
	const name = "remit_params"
	referred := false
	walk(schema, func(inner object) {
		if inner["$ref"] == "#" {
			inner["$ref"] = "#/$defs/" + name
			referred = true
		}
	})
	if !referred {
		return
	}
	root := maps.Clone(schema)
	delete(root, "$defs")
	delete(root, "definitions")
	delete(root, "$schema")
	schema["properties"] = maps.Clone(objectAt(root, "properties"))
	objectAt(schema, "$defs")[name] = root
}

// combining are the keywords that Anthropic's or OpenAI's API refuses at the top, or that models overlook there.
var combining = strings.Fields("$ref allOf anyOf oneOf if then else not enum const dependentSchemas")

// flatten lists at the top every property that a branch declares, and removes the branches.
func flatten(schema object) {
	if !slices.ContainsFunc(combining, func(keyword string) bool { return schema[keyword] != nil }) {
		return
	}
	f := flattener{root: schema, forms: map[string][]any{}, certain: map[string]bool{}, followed: map[string]bool{}}
	f.open = schema["additionalProperties"] != false && schema["unevaluatedProperties"] != false
	f.collect(schema, true)
	properties := objectAt(schema, "properties")
	for name, forms := range f.forms {
		if f.open && !f.certain[name] {
			forms = append(forms, object{}) // a call that fits another branch may give it any value
		}
		switch {
		case properties[name] != nil:
		case len(forms) == 1:
			properties[name] = forms[0]
		default:
			properties[name] = object{"anyOf": forms}
		}
	}
	if f.required != nil {
		schema["required"] = f.required
	}
	for _, keyword := range combining {
		delete(schema, keyword)
	}
	// A branch may have let in more than the properties that it names.
	delete(schema, "unevaluatedProperties")
}

type flattener struct {
	root object
	// forms holds the different schemas that branches give each property.
	forms map[string][]any
	// certain holds the properties of which one form holds in every call.
	certain map[string]bool
	// open says that some call may have a property that no branch which it fits declares.
	open     bool
	required []any
	followed map[string]bool
}

// collect takes in a branch. always says that every call must satisfy it.
func (f *flattener) collect(value any, always bool) {
	branch, _ := value.(object)
	properties, _ := branch["properties"].(object)
	for _, keyword := range []string{"additionalProperties", "unevaluatedProperties", "patternProperties"} {
		f.open = f.open || (branch[keyword] != nil && branch[keyword] != false)
	}
	for name, form := range properties {
		f.certain[name] = f.certain[name] || always
		if !slices.ContainsFunc(f.forms[name], func(known any) bool { return reflect.DeepEqual(known, form) }) {
			f.forms[name] = append(f.forms[name], form)
		}
	}
	required, _ := branch["required"].([]any)
	for _, name := range required {
		if always && !slices.Contains(f.required, name) {
			f.required = append(f.required, name)
		}
	}
	if reference, ok := branch["$ref"].(string); ok && !f.followed[reference] {
		f.followed[reference] = true
		f.collect(resolve(f.root, reference), always)
	}
	for _, inner := range schemasUnder(branch, "allOf") {
		f.collect(inner, always)
	}
	for _, inner := range schemasUnder(branch, "anyOf", "oneOf", "then", "else", "dependentSchemas") {
		f.collect(inner, false)
	}
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

// resolve follows a reference through objects. It gives nil for any other.
func resolve(root object, reference string) object {
	pointer, _ := url.PathUnescape(strings.TrimPrefix(reference, "#/"))
	found := root
	for step := range strings.SplitSeq(pointer, "/") {
		found, _ = found[unescapePointer.Replace(step)].(object)
	}
	return found
}

// spellOut replaces shorthands. The TypeScript SDK refuses a property that is true or false, and OpenAI's
// API an array with no items.
func spellOut(schema object) {
	walk(schema, func(inner object) {
		properties, _ := inner["properties"].(object)
		for name, property := range properties {
			switch property {
			case true:
				properties[name] = object{}
			case false:
				properties[name] = object{"not": object{}}
			}
		}
		types, _ := inner["type"].([]any)
		isArray := inner["type"] == "array" || slices.Contains(types, "array")
		if isArray && (inner["items"] == nil || inner["items"] == true) {
			inner["items"] = object{}
		}
	})
}

// portableKey is what Anthropic's API takes as the name of an argument.
var portableKey = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

// renameProperties gives a portable name to each argument that lacks one, such as $filter or ids[].
func renameProperties(schema object) map[string]string {
	renamed := map[string]string{}
	properties := objectAt(schema, "properties")
	required, _ := schema["required"].([]any)
	required = slices.Clone(required) // the copy for references shares it
	for _, param := range slices.Collect(maps.Keys(properties)) {
		if portableKey.MatchString(param) {
			continue
		}
		argument := markedName(param)
		renamed[argument] = param
		properties[argument] = properties[param]
		delete(properties, param)
		if i := slices.Index(required, any(param)); i >= 0 {
			required[i] = argument
			schema["required"] = required
		}
	}
	if len(renamed) > 0 {
		// These would still speak of the old names.
		delete(schema, "dependentRequired")
		delete(schema, "propertyNames")
	}
	return renamed
}
