package mcpdraft

import (
	_ "embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const resourcesFile = "lib/resources.rego"

// resourcesRego turns the fields that resourceOf has chosen into resources.
//
//go:embed resources.rego
var resourcesRego []byte

// These match a field's name in snake case.
var (
	pathName = regexp.MustCompile(`(^|_)((file)?paths?|pathname|dirs?|directory|directories|folders?|files?|cwd|workdir)$`)
	// otherPath is a path through something that is not a file system.
	otherPath = regexp.MustCompile(`(^|_)(json|xml|x|field|property|url|api|import|class|svg|element)_paths?$`)
	fileName  = regexp.MustCompile(`(^|_)file_?names?$`)
	// A name, a pattern or a second place matters only beside a path.
	nameInFolder = regexp.MustCompile(`(^|_)(name|glob|pattern)$`)
	secondPlace  = regexp.MustCompile(`^(target|to|output)$`)
	source       = regexp.MustCompile(`^(sources?|src|from)$`)
	destination  = regexp.MustCompile(`^(destination|dest|dst)$`)

	owner      = regexp.MustCompile(`^((repo_)?owner|org|organization)$`)
	repository = regexp.MustCompile(`^(repo|repository)(_name)?$`)
	idName     = regexp.MustCompile(`(^|_)ids?$`)
)

// maxFields is more than a tool can plainly be said to touch.
const maxFields = 20

// resourceOf gives the expression of a tool's resource: its repository, or its paths and ids, or else the tool itself.
func resourceOf(tool string, params object) string {
	fields := fieldsOf(params)
	owners := fields.named(owner)
	repositories := fields.named(repository)
	if len(owners) == 1 && len(repositories) == 1 {
		return fmt.Sprintf("data.lib.resources.repository(params, %q, %q)", owners[0].path, repositories[0].path)
	}
	kinds := fields.paths()
	maps.Copy(kinds, fields.ids())
	if len(kinds) == 0 || len(kinds) > maxFields {
		return fmt.Sprintf("%q", "tool/"+nearestName(tool))
	}
	var entries []string
	for _, path := range slices.Sorted(maps.Keys(kinds)) {
		entries = append(entries, fmt.Sprintf("%q: %q", path, kinds[path]))
	}
	return "data.lib.resources.of(params, {" + strings.Join(entries, ", ") + "})"
}

// field is a param, or a field of one, that holds text or whole numbers.
type field struct {
	// path is its name, after that of the param which holds it.
	path     string
	words    string
	required bool
	isText   bool
	isChoice bool
}

type fields []field

func (all fields) named(name *regexp.Regexp) fields {
	return slices.DeleteFunc(slices.Clone(all), func(f field) bool { return !name.MatchString(f.words) })
}

// paths gives the kind of each field that says where in a file system the tool acts.
func (all fields) paths() map[string]string {
	texts := slices.DeleteFunc(slices.Clone(all), func(f field) bool { return !f.isText || f.isChoice || otherPath.MatchString(f.words) })
	kinds := map[string]string{}
	mark := func(kind string, names ...*regexp.Regexp) {
		for _, name := range names {
			for _, f := range texts.named(name) {
				kinds[f.path] = kind
			}
		}
	}
	mark("path", pathName)
	if len(texts.named(source)) > 0 && len(texts.named(destination)) > 0 {
		mark("path", source, destination)
	}
	if len(kinds) == 0 {
		mark("path", fileName)
		return kinds
	}
	mark("path", destination, secondPlace)
	mark("name", nameInFolder, fileName)
	return kinds
}

// ids gives the kind of each field that says which record the tool acts on. Of several ids, an optional one is
// mostly a filter or a value, so it counts only in a call that gives it.
func (all fields) ids() map[string]string {
	ids := slices.Concat(all.named(idName), all.named(repository))
	kinds := map[string]string{}
	for _, f := range ids {
		kind := strings.TrimSuffix(f.words, "s")
		if repository.MatchString(f.words) {
			kind = "repo"
		}
		if !f.required && len(ids) > 1 {
			kind += "?"
		}
		kinds[f.path] = kind
	}
	return kinds
}

var (
	plainName = regexp.MustCompile(`^[A-Za-z_][\w-]{0,63}$`)
	wordBreak = regexp.MustCompile(`([a-z0-9])([A-Z])`)
)

// fieldsOf lists the params, and the fields one level within them, since many tools wrap their arguments in an object.
func fieldsOf(params object) (found fields) {
	definitions, _ := params["$defs"].(object)
	reader := &schemaReader{definitions: definitions, room: maxSchemasRead}
	var add func(prefix string, schemas []object, required bool)
	add = func(prefix string, schemas []object, required bool) {
		properties, requiredNames := propertiesOf(schemas)
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			if !plainName.MatchString(name) {
				continue
			}
			forms := reader.forms(properties[name]...)
			f := field{path: prefix + name, required: required && requiredNames[name]}
			f.words = strings.Trim(strings.ToLower(wordBreak.ReplaceAllString(strings.ReplaceAll(name, "-", "_"), "${1}_$2")), "_")
			f.isText = slices.ContainsFunc(forms, hasType("string"))
			f.isChoice = slices.ContainsFunc(forms, func(form object) bool { return form["enum"] != nil })
			if f.isText || slices.ContainsFunc(forms, hasType("integer", "number")) {
				found = append(found, f)
			}
			if prefix == "" {
				add(name+".", forms, f.required)
			}
		}
	}
	add("", reader.forms(params), true)
	if reader.room <= 0 {
		return nil // a field that was not reached may be a path
	}
	return found
}

func propertiesOf(schemas []object) (properties map[string][]any, required map[string]bool) {
	properties = map[string][]any{}
	required = map[string]bool{}
	for _, schema := range schemas {
		declared, _ := schema["properties"].(object)
		for name, property := range declared {
			properties[name] = append(properties[name], property)
		}
		names, _ := schema["required"].([]any)
		for _, name := range names {
			required[fmt.Sprint(name)] = true
		}
	}
	return properties, required
}

func hasType(names ...any) func(object) bool {
	return func(schema object) bool {
		types, isList := schema["type"].([]any)
		if !isList {
			types = []any{schema["type"]}
		}
		return slices.ContainsFunc(types, func(name any) bool { return slices.Contains(names, name) })
	}
}

const maxSchemasRead = 50_000

type schemaReader struct {
	definitions object
	room        int
}

// forms lists the schemas that describe a value, or each of its items if it is a list.
func (r *schemaReader) forms(schemas ...any) (forms []object) {
	followed := map[string]bool{}
	for i := 0; i < len(schemas) && r.room > 0; i++ {
		r.room--
		schema, isObject := schemas[i].(object)
		if !isObject {
			continue
		}
		forms = append(forms, schema)
		schemas = append(schemas, schema["items"])
		for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
			branches, _ := schema[keyword].([]any)
			schemas = append(schemas, branches...)
		}
		if reference, _ := schema["$ref"].(string); !followed[reference] {
			followed[reference] = true
			schemas = append(schemas, r.definitions[strings.TrimPrefix(reference, "#/$defs/")])
		}
	}
	return forms
}
