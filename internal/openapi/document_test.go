package openapi_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/openapi"
)

func TestEachOperationGetsAnIDOfItsOwn(t *testing.T) {
	document := parse(t, "\ufeff"+`{"swagger": "2.0", "info": {"title": "\ud83d\ude00"}, "paths": {"x-note": {"get": {}},
		"/a": {"get": {}, "put": {"operationId": "pets/set"}, "post": {"operationId": "get_a"}},
		"/b": {"get": {"operationId": "pets/set"}}, "/c": {"$ref": "c.json"}}}`)
	var got []string
	for _, op := range document.List() {
		got = append(got, fmt.Sprintf("%s %v", op.ID, op.LeftOut != ""))
	}
	if !slices.Equal(got, []string{"get_a_2 false", "get_a false", "pets_set false", "pets_set_2 false", "c true"}) {
		t.Errorf("got %q", got)
	}
	_, err := document.Draft(openapi.Options{Operations: []string{"pets_sett"}})
	wantIn(t, fmt.Sprint(err), `did you mean "pets_set"`)
}

func TestWhatIsNoDocumentIsRefusedWithItsCause(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for cause, content := range map[string]string{
		"empty": "", "not a page that shows it": "<html></html>", "neither JSON nor YAML": `{"openapi": `, "its version": "openapi: 4.0.0",
		"no operations": v3, "aliases expanded": laughs, "its own anchor": "a: &a [*a]", "32 MiB": strings.Repeat(" ", openapi.MaxBytes+1),
	} {
		_, err := openapi.Parse([]byte(content), url.URL{})
		wantIn(t, fmt.Sprint(err), cause)
	}
}

func TestASchemaThatDoublesAtEachStepIsRefused(t *testing.T) {
	schemas := "S0: {minLength: 1}"
	for i := 1; i < 60; i++ {
		schemas += fmt.Sprintf(", S%d: {allOf: [{$ref: '#/components/schemas/S%d'}, {$ref: '#/components/schemas/S%[2]d'}]}", i, i-1)
	}
	wantIn(t, parse(t, v3+taking("{$ref: '#/components/schemas/S59'}", schemas)).List()[0].LeftOut, "merged from more than")
}

// largeDocument has 1,200 operations in over 10 MB, much as the largest public APIs do.
func largeDocument() map[string]any {
	type object = map[string]any
	paths := object{}
	schemas := object{}
	content := func(name string) object {
		return object{"content": object{"application/json": object{"schema": object{"$ref": "#/components/schemas/" + name}}}}
	}
	for i := range 600 {
		for name, size := range map[string]int{fmt.Sprint("In", i): 25, fmt.Sprint("Out", i): 150} {
			fields := object{"parent": object{"$ref": fmt.Sprint("#/components/schemas/In", i/20)}}
			for field := range size {
				fields[fmt.Sprint("field_", field)] = object{"type": "string", "maxLength": 200, "description": "What this field holds, in a few words."}
			}
			schemas[name] = object{"type": "object", "properties": fields}
		}
		responses := object{"200": content(fmt.Sprint("Out", i))}
		paths[fmt.Sprintf("/things%d/{id}", i)] = object{
			"get": object{"responses": responses, "parameters": []any{object{"name": "page", "in": "query"}}},
			"put": object{"responses": responses, "requestBody": content(fmt.Sprint("In", i))},
		}
	}
	return object{"openapi": "3.0.3", "paths": paths, "components": object{"schemas": schemas}}
}

func BenchmarkListAndDraftAllOfALargeDocument(b *testing.B) {
	for format, encode := range map[string]func(any) ([]byte, error){"json": json.Marshal, "yaml": yaml.Marshal} {
		content, err := encode(largeDocument())
		if err != nil {
			b.Fatal(err)
		}
		b.Run(format, func(b *testing.B) {
			for b.Loop() {
				document := parse(b, string(content))
				draft, err := document.Draft(openapi.Options{Operations: []string{"*"}})
				if err != nil || len(draft.Actions) != len(document.List()) {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(content))/1e6, "MB")
		})
	}
}
