package openapi_test

import (
	"encoding/json"
	"maps"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/openapi"
	"github.com/remit/remit/policy"
)

const (
	v2  = "swagger: '2.0'\ninfo: {title: Shop API}\n"
	v3  = "openapi: 3.0.3\ninfo: {title: Shop API}\n"
	v31 = "openapi: 3.1.0\ninfo: {title: Shop API}\n"
)

// one is the paths of a document whose only operation is op.
func one(method, path, keys string) string {
	return "paths:\n  '" + path + "':\n    " + method + ": {operationId: op, " + keys + "}\n"
}

// taking is a document whose only operation takes JSON.
func taking(schema, components string) string {
	return one("post", "/x", "requestBody: {required: true, content: {application/json: {schema: "+schema+"}}}") + "components: {schemas: {" + components + "}}\n"
}

func parse(t testing.TB, document string) *openapi.Document {
	t.Helper()
	parsed, err := openapi.Parse([]byte(document), url.URL{})
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// draftInto drafts operations, or all, and loads the whole bundle, which must draw no warning.
func draftInto(t testing.TB, into *bundle.Bundle, document string, operations ...string) (*openapi.Draft, *bundle.Bundle) {
	t.Helper()
	if len(operations) == 0 {
		operations = []string{"*"}
	}
	draft, err := parse(t, document).Draft(openapi.Options{Operations: operations, Into: into})
	if err != nil {
		t.Fatalf("%v\nfrom\n%.2000s", err, document)
	}
	files := maps.Clone(draft.Files)
	if into != nil {
		for name, content := range into.Files {
			if files[name] != nil {
				t.Fatalf("the draft replaces %s", name)
			}
			files[name] = content
		}
	}
	return draft, check(t, files)
}

func check(t testing.TB, files bundle.Files) *bundle.Bundle {
	t.Helper()
	b, err := bundle.Check(files)
	if err != nil {
		t.Fatal(err)
	}
	if len(b.Warnings) > 0 {
		t.Fatal(b.Warnings)
	}
	return b
}

// send gives the call that shop.op makes of some params, or why it makes none.
func send(t *testing.T, b *bundle.Bundle, params string) string {
	t.Helper()
	instance, err := b.Actions["shop.op"].Bind(json.RawMessage(params), "in_test", time.Unix(0, 0))
	if err != nil {
		return "refused: " + err.Error()
	}
	if _, err := instance.Derive(t.Context()); err != nil {
		return "refused: " + err.Error()
	}
	call, err := instance.Render(t.Context())
	if err != nil {
		return "refused: " + err.Error()
	}
	operation, body := call.Describe()
	return strings.TrimSpace(operation + "\n" + body)
}

func needsApproval(t *testing.T, b *bundle.Bundle, action string) bool {
	t.Helper()
	input, err := policy.NewInput(map[string]any{"action": action})
	if err != nil {
		t.Fatal(err)
	}
	verdict, err := b.Actions[action].Judge(t.Context(), input)
	if err != nil {
		t.Fatal(err)
	}
	return len(verdict.Approvals) > 0
}

func wantIn(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in\n%s", want, got)
		}
	}
}
