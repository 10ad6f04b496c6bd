package action

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/suggest"
)

// maxCopied bounds the values that a schema's references copy.
const maxCopied = 100_000

// references resolves a $ref to any place in one schema.
//
// Closing changes a subschema to suit its own place, which may not suit the place that refers to it: an
// object that is closed where it stands could not be extended elsewhere, and would weaken a not. So a
// reference gets a copy of what was written, under $defs, and the copy is closed to suit the reference.
// A client that is shown the schema then meets only references into $defs.
type references struct {
	// written is the schema before it was closed.
	written map[string]any
	anchors map[string][]string
	copies  []*copied
	byUse   map[referenceUse]*copied
	room    int
}

type referenceUse struct {
	pointer string
	at      place
}

// copied is an entry that is added to $defs.
type copied struct {
	name string
	// key is where the original was written.
	key    string
	schema any
	at     place
}

func (c *compiler) newReferences(schema map[string]any) *references {
	written, _ := clone(schema)
	r := &references{written: written.(map[string]any), anchors: map[string][]string{}, byUse: map[referenceUse]*copied{}, room: maxCopied}
	c.findAnchors(r.anchors, nil, schema)
	return r
}

// findAnchors notes the path to each $anchor.
func (c *compiler) findAnchors(anchors map[string][]string, path []string, value any) {
	schema, _ := value.(map[string]any)
	if anchor, declared := schema["$anchor"]; declared {
		name, _ := anchor.(string)
		if _, taken := anchors[name]; taken || name == "" {
			c.Errorf(keyAt(path)+".$anchor", "an anchor is a name that no other anchor of the schema has")
		}
		anchors[name] = path
	}
	for _, keyword := range slices.Sorted(maps.Keys(schema)) {
		inner, holdsSchemas := subschemas[keyword]
		if !holdsSchemas {
			continue
		}
		found := children(schema[keyword], inner.named)
		for _, step := range slices.Sorted(maps.Keys(found)) {
			childPath := append(slices.Clone(path), keyword)
			if step != "" {
				childPath = append(childPath, step[1:])
			}
			c.findAnchors(anchors, childPath, found[step])
		}
	}
}

func keyAt(path []string) string { return strings.Join(append([]string{nameParams}, path...), ".") }

// followedInPlace reports the references that need no copy: the whole schema, and what is written to be referred to.
func followedInPlace(reference string) bool {
	return reference == "#" || strings.HasPrefix(reference, "#/$defs/") || strings.HasPrefix(reference, "#/definitions/")
}

// redirect gives a reference to a copy of the same subschema, which is yet to be closed for the given place.
func (r *references) redirect(reference string, at place) (string, error) {
	path, err := r.pathOf(reference)
	if err != nil || len(path) == 0 {
		return "#", err
	}
	use := referenceUse{fmt.Sprintf("%q", path), at}
	if r.byUse[use] == nil {
		original, err := r.find(path)
		if err != nil {
			return "", err
		}
		if r.room < 0 {
			return "", fmt.Errorf("the schema's references name more than %d values in all; move what they share to $defs", maxCopied)
		}
		schema, size := clone(original)
		r.room -= size
		r.byUse[use] = &copied{name: r.unusedName(), key: keyAt(path), schema: schema, at: at}
		r.copies = append(r.copies, r.byUse[use])
	}
	return "#/$defs/" + r.byUse[use].name, nil
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// pathOf reads an anchor, or a JSON Pointer in a URI's fragment (RFC 6901, section 6).
func (r *references) pathOf(reference string) ([]string, error) {
	fragment, local := strings.CutPrefix(reference, "#")
	fragment, err := url.PathUnescape(fragment)
	if !local || err != nil {
		return nil, errors.New(`a reference names a place in this same schema, in quotes, such as "#/$defs/NAME" or "#/properties/NAME"`)
	}
	pointer, isPointer := strings.CutPrefix(fragment, "/")
	if !isPointer {
		path, found := r.anchors[fragment]
		if !found {
			return nil, fmt.Errorf("no $anchor is named %q%s", fragment, suggest.Hint(fragment, slices.Sorted(maps.Keys(r.anchors))))
		}
		return path, nil
	}
	path := strings.Split(pointer, "/")
	for i, step := range path {
		path[i] = pointerEscapes.Replace(step)
	}
	return path, nil
}

func (r *references) find(path []string) (any, error) {
	var at any = r.written
	for i, step := range path {
		fields, _ := at.(map[string]any)
		items, _ := at.([]any)
		at = fields[step]
		if index, err := strconv.Atoi(step); err == nil && index >= 0 && index < len(items) {
			at = items[index]
		}
		if at == nil {
			return nil, fmt.Errorf("#/%s has no %q%s", strings.Join(path[:i], "/"), step, suggest.Hint(step, slices.Sorted(maps.Keys(fields))))
		}
	}
	switch at.(type) {
	case map[string]any, bool:
		return at, nil
	}
	return nil, fmt.Errorf("#/%s is not a schema", strings.Join(path, "/"))
}

func (r *references) unusedName() string {
	declared, _ := r.written["$defs"].(map[string]any)
	name := "ref" + strconv.Itoa(len(r.copies)+1)
	for has(declared, name) {
		name += "_"
	}
	return name
}

// keyOf names a place in the closed schema as its author wrote it.
func (r *references) keyOf(path []string) string {
	for _, entry := range r.copies {
		if len(path) > 1 && path[0] == "$defs" && path[1] == entry.name {
			return strings.Join(append([]string{entry.key}, path[2:]...), ".")
		}
	}
	return keyAt(path)
}

// clone copies decoded JSON, and counts its values.
func clone(value any) (same any, size int) {
	inner := func(value any) any {
		same, more := clone(value)
		size += more
		return same
	}
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for name, field := range value {
			fields[name] = inner(field)
		}
		return fields, size + 1
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = inner(item)
		}
		return items, size + 1
	}
	return value, 1
}
