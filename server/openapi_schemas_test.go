package server_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	tb "github.com/remit/remit/internal/tests/testbed"
)

// apiDocument is the OpenAPI document that a replica serves, ready to check requests and answers.
type apiDocument struct {
	Paths map[string]struct {
		Post apiOperation
	}
	Components struct {
		Schemas map[string]json.RawMessage
	}

	compiler *jsonschema.Compiler
}

type apiOperation struct {
	Description string
	Security    []json.RawMessage
	Stream      bool `json:"x-remit-stream"`
	Responses   map[string]struct {
		Ref string `json:"$ref"`
	}
}

const (
	documentURL = "urn:remit:openapi"
	bodySchema  = "/content/application~1json/schema"
)

func fetchDocument(t *testing.T, r *tb.Replica) *apiDocument {
	t.Helper()
	resp, err := http.Get("http://" + r.HTTPAddr() + "/openapi.json")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK || resp.Header.Get("Content-Type") != "application/json" {
		t.Fatalf("the document came with %s and %v", resp.Status, resp.Header)
	}
	text := string(must(io.ReadAll(resp.Body)))
	d := &apiDocument{compiler: jsonschema.NewCompiler()}
	if err := json.Unmarshal([]byte(text), d); err != nil {
		t.Fatal(err)
	}
	d.compiler.AssertFormat()
	d.compiler.AssertContent()
	tree := must(jsonschema.UnmarshalJSON(strings.NewReader(text)))
	closeObjects(tree)
	if err := d.compiler.AddResource(documentURL, tree); err != nil {
		t.Fatal(err)
	}
	return d
}

// closeObjects makes the named schemas refuse unknown fields. They are published open, for later
// releases, and like that would pass a field under the wrong name.
func closeObjects(document any) {
	child := func(of any, key string) map[string]any { return of.(map[string]any)[key].(map[string]any) }
	for _, schema := range child(child(document, "components"), "schemas") {
		if keywords := schema.(map[string]any); keywords["type"] == "object" {
			keywords["additionalProperties"] = false
		}
	}
}

func operationPointer(path string) string {
	return "#/paths/" + strings.ReplaceAll(path, "/", "~1") + "/post"
}

func (d *apiDocument) validate(pointer, text string) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return err
	}
	return must(d.compiler.Compile(documentURL + pointer)).Validate(value)
}

func (d *apiDocument) validateRequest(path, body string) error {
	return d.validate(operationPointer(path)+"/requestBody"+bodySchema, body)
}

// checkAnswer fails the test unless the operation lists the status, and the body or line fits its schema.
func (d *apiDocument) checkAnswer(t *testing.T, path string, resp *http.Response, body string) {
	t.Helper()
	status := strconv.Itoa(resp.StatusCode)
	listed, ok := d.Paths[path].Post.Responses[status]
	if !ok || resp.Header.Get("Content-Type") != "application/json" {
		t.Fatalf("%s answered %s as %q, which the document does not list: %s", path, status, resp.Header.Get("Content-Type"), body)
	}
	pointer := listed.Ref
	if pointer == "" {
		pointer = operationPointer(path) + "/responses/" + status
	}
	if err := d.validate(pointer+bodySchema, body); err != nil {
		t.Errorf("%s answered %s with %s\n%v", path, status, body, err)
	}
}
