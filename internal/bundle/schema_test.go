package bundle_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
)

func TestPublishedSchemasAreCurrent(t *testing.T) {
	for name, schema := range bundle.Schemas() {
		file := "../../docs/schemas/" + name + ".json"
		if *update {
			if err := os.WriteFile(file, schema, 0o644); err != nil {
				t.Fatal(err)
			}
		} else if !bytes.Equal(must(os.ReadFile(file)), schema) {
			t.Errorf("%s is out of date; run: go test ./internal/bundle -run Schemas -update", file)
		}
	}
	var top struct{ Properties map[string]map[string]any }
	if err := json.Unmarshal(bundle.Schemas()["bundle"], &top); err != nil {
		t.Fatal(err)
	}
	for section, schema := range top.Properties {
		if len(schema) == 0 {
			t.Errorf("add the section %s to sectionSpecs", section)
		}
	}
}

func validate(schema, document []byte) error {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", must(jsonschema.UnmarshalJSON(bytes.NewReader(schema)))); err != nil {
		panic(err)
	}
	var value any
	if err := yaml.Unmarshal(document, &value); err != nil {
		panic(err)
	}
	return compiler.MustCompile("schema.json").Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(must(json.Marshal(value))))))
}

func TestSchemasAgreeWithTheLoader(t *testing.T) {
	t.Parallel()
	schemas := bundle.Schemas()
	for pattern, schema := range map[string]string{
		"examples/*/team.yaml": "bundle", "examples/*/remit.yaml": "bundle", "rego/starters/*/remit.yaml": "bundle", "rego/starters/*/tests/*.yaml": "scenarios",
	} {
		files := must(filepath.Glob("../../" + pattern))
		if len(files) == 0 {
			t.Errorf("nothing matches %s", pattern)
		}
		for _, file := range files {
			if err := validate(schemas[schema], must(os.ReadFile(file))); err != nil {
				t.Errorf("%s: %v", file, err)
			}
		}
	}
	for _, edit := range []string{"once_per: => once:", "kind: agent => kind: robot", "amount: 5000000 => amount: 5k", "target: bank =>"} {
		files := example(t, edit)
		if _, err := bundle.Load(files); err == nil || validate(schemas["bundle"], files["remit.yaml"]) == nil {
			t.Errorf("%s: the loader and the schema must both refuse it", edit)
		}
	}
}

func TestInputSchemasFitWhatPolicySees(t *testing.T) {
	t.Parallel()
	b := must(bundle.Load(example(t, "payments.rego << deny contains json.marshal(input)")))
	instance := must(b.Actions["payment.send"].Bind([]byte(`{"invoice":"1","from":"ops","to":"acme","cents":5}`), "id", time.Now()))
	input := []byte(must(instance.Decide(t.Context(), action.Circumstances{Derived: must(instance.Derive(t.Context()))})).Deny[0])
	for _, schema := range [][]byte{bundle.Schemas()["input"], b.InputSchema()} {
		if err := validate(schema, input); err != nil {
			t.Error(err)
		}
	}
	if validate(b.InputSchema(), []byte(`{"params": {"cent": 5}}`)) == nil {
		t.Error("the bundle's own schema takes a misspelt param")
	}
}
