package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/suggest"
)

// Document is an API's description. It is not safe for concurrent use.
type Document struct {
	root    object
	swagger bool
	// source is where the document was served, which relative servers start from. It is empty for a file.
	source     url.URL
	operations []*operation
	// reads holds the GET operations by the shape of their paths.
	reads map[string]*operation
	flats map[uintptr]*flattened
}

// operation is one method of one path.
type operation struct {
	id     string
	method string
	path   string
	spec   object
	// item is what the path's operations share.
	item object
	// unreadable is set, in place of a method, for a path whose reference cannot be followed.
	unreadable error
}

// Listed is an operation as a person picks it from a list.
type Listed struct {
	ID      string `json:"id"`
	Method  string `json:"method"`
	Path    string `json:"path"`
	Summary string `json:"summary"`
	// LeftOut says why it cannot be drafted, if that shows without reading its schemas through.
	LeftOut string `json:"left_out,omitempty"`
}

var (
	methods       = strings.Fields("get head post put patch delete options trace")
	knownVersions = regexp.MustCompile(`^3(\.[01](\..*)?)?$`)
	placeholder   = regexp.MustCompile(`\{[^{}]*\}`)
	notInName     = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
)

// Parse reads a document. Source is the URL that served it, or empty.
func Parse(content []byte, source url.URL) (*Document, error) {
	value, err := decode(content)
	if err != nil {
		return nil, err
	}
	d := &Document{root: asObject(value), source: source, reads: map[string]*operation{}, flats: map[uintptr]*flattened{}}
	d.swagger = slices.Contains([]string{"2", "2.0"}, fmt.Sprint(d.root["swagger"]))
	versioned := has(d.root, "openapi", "swagger", "swaggerVersion")
	switch {
	case !versioned:
		return nil, errors.New(`it has no "openapi" or "swagger" key at its top; give the document itself, not a page that shows it`)
	case !d.swagger && !knownVersions.MatchString(fmt.Sprint(d.root["openapi"])):
		return nil, errors.New("its version is none of Swagger 2.0, OpenAPI 3.0 and OpenAPI 3.1")
	}
	d.findOperations()
	if len(d.operations) == 0 {
		return nil, errors.New("it has no operations under paths")
	}
	d.nameOperations()
	return d, nil
}

func (d *Document) findOperations() {
	paths := asObject(d.root["paths"])
	for _, path := range keys(paths) {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		item, err := d.follow(paths[path])
		if err != nil {
			d.operations = append(d.operations, &operation{path: path, unreadable: err})
		}
		for _, method := range methods {
			if item[method] == nil {
				continue
			}
			op := &operation{method: strings.ToUpper(method), path: path, item: item}
			op.spec, op.unreadable = d.follow(item[method])
			d.operations = append(d.operations, op)
			if method == "get" {
				d.reads[op.shape()] = op
			}
		}
	}
}

// nameOperations lets the document's own ids go first, so that no made-up id displaces one.
func (d *Document) nameOperations() {
	const most = 80
	ids := namer{}
	for _, op := range d.operations {
		id := notInName.ReplaceAllString(asText(op.spec["operationId"]), "_")
		id = strings.Trim(id[:min(len(id), most)], "_.-")
		if id != "" {
			op.id = ids.take(id)
		}
	}
	for _, op := range d.operations {
		if op.id == "" {
			op.id = ids.take(cmp.Or(identifier(strings.ToLower(op.method)+op.path), "path"))
		}
	}
}

// shape is the same for /pets/{id} and /pets/{petId}/.
func (op *operation) shape() string {
	return strings.TrimSuffix(placeholder.ReplaceAllString(op.path, "{}"), "/")
}

func (op *operation) readOnly() bool { return op.method == "GET" || op.method == "HEAD" }

func (op *operation) summary() string {
	return cmp.Or(prose(op.spec["summary"]), prose(op.spec["description"]))
}

// List gives the operations in the order of their paths.
func (d *Document) List() (list []Listed) {
	for _, op := range d.operations {
		listed := Listed{ID: op.id, Method: op.method, Path: op.path, Summary: op.summary()}
		if _, err := d.request(op, 0); err != nil {
			listed.LeftOut = err.Error()
		}
		list = append(list, listed)
	}
	return list
}

// choose finds operations by their ids, by patterns over those, or by texts such as "GET /pets".
func (d *Document) choose(wanted []string) ([]*operation, error) {
	chosen := map[*operation]bool{}
	byID := map[string]*operation{}
	var ids []string
	for _, op := range d.operations {
		byID[op.id] = op
		ids = append(ids, op.id)
	}
	for _, name := range wanted {
		if byID[name] != nil {
			chosen[byID[name]] = true
			continue
		}
		found := false
		for _, op := range d.operations {
			if authority.Match(name, op.id) || name == op.spec["operationId"] || name == op.method+" "+op.path {
				chosen[op] = true
				found = true
			}
		}
		if !found {
			return nil, fmt.Errorf("no such operation %q%s", name, suggest.Hint(name, ids))
		}
	}
	return slices.DeleteFunc(slices.Clone(d.operations), func(op *operation) bool { return !chosen[op] }), nil
}

// follow gives the object that a value is, or refers to.
func (d *Document) follow(value any) (object, error) {
	const most = 32
	for range most {
		reference, refers := asObject(value)["$ref"].(string)
		if !refers {
			return asObject(value), nil
		}
		var err error
		value, err = d.lookUp(reference)
		if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("its references go round in a circle")
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// lookUp reads a JSON pointer into the document.
func (d *Document) lookUp(reference string) (any, error) {
	if !strings.HasPrefix(reference, "#") {
		return nil, fmt.Errorf("it refers to %q, and nothing outside the document is fetched", prose(reference))
	}
	pointer, err := url.PathUnescape(reference)
	if err != nil {
		pointer = reference
	}
	var value any = d.root
	for _, step := range strings.Split(pointer, "/")[1:] {
		index, err := strconv.Atoi(step)
		if list := asList(value); err == nil && index >= 0 && index < len(list) {
			value = list[index]
		} else {
			value = asObject(value)[pointerEscapes.Replace(step)]
		}
	}
	if value == nil || !strings.HasPrefix(pointer, "#/") {
		return nil, fmt.Errorf("it refers to %q, which is not in the document", prose(reference))
	}
	return value, nil
}
