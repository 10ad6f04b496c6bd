package conform

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/remit/remit/internal/effort"
)

func decode(t *testing.T, text string) any {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		t.Fatal(text, err)
	}
	return value
}

func compile(t *testing.T, text string) (*jsonschema.Schema, *Schema) {
	t.Helper()
	library := jsonschema.NewCompiler()
	library.AssertFormat()
	if err := library.AddResource("remit:///s", decode(t, text)); err != nil {
		t.Fatal(err)
	}
	compiled, err := library.Compile("remit:///s")
	if err != nil {
		t.Fatal(text, err)
	}
	prepared, err := Prepare(compiled)
	if err != nil {
		t.Fatal(err)
	}
	return compiled, prepared
}

var english = message.NewPrinter(language.English)

func words(f Fault) string {
	if undeclared, ok := f.Kind.(*kind.AdditionalProperties); ok {
		slices.Sort(undeclared.Properties)
	}
	if _, ok := f.Kind.(*kind.PropertyNames); ok {
		// The library's path for it is overwritten as it goes on.
		return "~ a name"
	}
	return fmt.Sprintf("%q: %s", f.Path, f.Kind.LocalizedString(english))
}

func alphabetically(a, b Fault) int { return cmp.Compare(words(a), words(b)) }

func byDepth(a, b Fault) int { return len(b.Path) - len(a.Path) }

// faultsOf lists the leaves of the library's tree of errors, but does not look into branches.
func faultsOf(failure *jsonschema.ValidationError) (faults []Fault) {
	switch failure.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf, *kind.PropertyNames:
	default:
		for _, cause := range failure.Causes {
			faults = append(faults, faultsOf(cause)...)
		}
	}
	if faults == nil {
		return []Fault{{failure.InstanceLocation, failure.ErrorKind}}
	}
	return faults
}

// generator writes schemas and values over few names, so that they often meet.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// schema fills in S with a schema for the same value, and I with one for a part of it, which may refer back.
func (g generator) schema(depth int, refs ...string) string {
	if depth == 0 {
		return g.pick(append(refs, "true", "true", "false", `{"type":"string"}`, `{"type":["object","array"]}`, `{"const":1}`, `{"required":["a"]}`)...)
	}
	keywords := []string{
		`"type":["object","array","integer"]`, `"enum":[1,"a",[],{"a":1}]`, `"minimum":2`, `"pattern":"^a"`, `"format":"regex"`, `"required":["b"]`,
		`"dependentRequired":{"a":["b"]}`, `"maxProperties":2`, `"minItems":1`, `"uniqueItems":true`, `"$ref":"#/$defs/leaf"`,
		`"properties":{"a":I,"b":I}`, `"patternProperties":{"^a":I,"b$":I}`, `"additionalProperties":I`, `"propertyNames":{"maxLength":1}`,
		`"dependentSchemas":{"a":S}`, `"unevaluatedProperties":I`, `"unevaluatedProperties":false`, `"items":I`, `"prefixItems":[I]`,
		`"contains":I`, `"contains":I,"minContains":2,"maxContains":2`, `"contains":I,"minContains":0`, `"unevaluatedItems":I`,
		`"allOf":[S,S]`, `"anyOf":[S,S]`, `"oneOf":[S,S,S]`, `"not":S`, `"if":S,"then":S,"else":S`, `"if":S`,
	}
	var chosen []string
	for range 1 + g.IntN(3) {
		chosen = append(chosen, g.pick(keywords...))
	}
	var text strings.Builder
	for i, pattern := 0, "{"+strings.Join(chosen, ",")+"}"; i < len(pattern); i++ {
		placeholder := i > 0 && strings.ContainsRune(":,[", rune(pattern[i-1]))
		switch {
		case placeholder && pattern[i] == 'S':
			text.WriteString(g.schema(g.IntN(depth), refs...))
		case placeholder && pattern[i] == 'I':
			text.WriteString(g.schema(g.IntN(depth), `{"$ref":"#"}`, `{"$ref":"#"}`))
		default:
			text.WriteByte(pattern[i])
		}
	}
	return text.String()
}

func (g generator) value(depth int) string {
	if depth == 0 || g.IntN(5) == 0 {
		return g.pick("1", "2", "1.5", `"a"`, `"("`, "null", "[]", "{}")
	}
	var parts []string
	isArray := g.IntN(2) == 0
	for _, name := range []string{`"a":`, `"b":`, `"ab":`, `"c":`} {
		if isArray {
			name = ""
		}
		if g.IntN(2) == 0 {
			parts = append(parts, name+g.value(depth-1))
		}
	}
	if isArray {
		return "[" + strings.Join(parts, ",") + "]"
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func TestCheckAgreesWithTheLibrary(t *testing.T) {
	t.Parallel()
	g := generator{rand.New(rand.NewPCG(1, 2))}
	fitting := 0
	const schemas, valuesEach = 1500, 12
	for range schemas {
		text := `{"$defs":{"leaf":{"properties":{"c":{"type":"integer"}},"prefixItems":[true]}},` + g.schema(3)[1:]
		library, ours := compile(t, text)
		for range valuesEach {
			value := g.value(3)
			got, err := ours.Check(t.Context(), decode(t, value), alphabetically)
			failure, failed := errors.AsType[*jsonschema.ValidationError](library.Validate(decode(t, value)))
			if err != nil || failed != (got != nil) {
				t.Fatalf("%s\n%s\ngave %v, %v; the library gives %v", text, value, got, err, failure)
			}
			if !failed {
				fitting++
			} else if want := slices.MinFunc(faultsOf(failure), alphabetically); words(*got) != words(want) {
				t.Fatalf("%s\n%s\ngave %s; the library gives %s", text, value, words(*got), words(want))
			}
		}
	}
	if fitting < schemas*valuesEach/4 || fitting > schemas*valuesEach*3/4 {
		t.Errorf("%d of %d values fitted, so one side is hardly tested", fitting, schemas*valuesEach)
	}
}

// allocated is what a check allocates in all. It measures the whole process.
func allocated(t *testing.T, schema *Schema, value any) (fault *Fault, bytes uint64, err error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fault, err = schema.Check(t.Context(), value, byDepth)
	runtime.ReadMemStats(&after)
	return fault, after.TotalAlloc - before.TotalAlloc, err
}

func TestTwoRecursiveBranchesDoNotDoubleTheWork(t *testing.T) {
	const branch = `{"type":["object","integer"],"properties":{"x":{"$ref":"#"}}}`
	for _, text := range []string{
		`{"anyOf":[B,B]}`, `{"anyOf":[B,B],"unevaluatedProperties":false}`, `{"allOf":[B,B]}`, `{"oneOf":[B,{"allOf":[B,false]}]}`,
		`{"if":B,"then":B,"else":B}`, `{"not":{"not":B},"allOf":[B]}`, `{"dependentSchemas":{"x":B},"allOf":[B]}`,
		`{"type":["object","integer"],"properties":{"x":{"$ref":"#"}},"patternProperties":{"x":{"$ref":"#"}}}`,
	} {
		_, schema := compile(t, strings.ReplaceAll(text, "B", branch))
		for leaf, fits := range map[string]bool{"1": true, `"text"`: false} {
			fault, bytes, err := allocated(t, schema, decode(t, strings.Repeat(`{"x":`, 31)+leaf+strings.Repeat("}", 31)))
			if err != nil || (fault == nil) != fits || bytes > 1<<20 {
				t.Errorf("%s with %s at the bottom took %d bytes and gave %v, %v", text, leaf, bytes, fault, err)
			}
		}
	}
}

func TestSchemasAndValuesThatAreCostlyInOtherWays(t *testing.T) {
	var doubling []string
	for i := range 40 {
		doubling = append(doubling, fmt.Sprintf(`"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1))
	}
	chain := `{"$ref":"#/$defs/d0","$defs":{` + strings.Join(doubling, ",") + `,"d40":true}}`
	many := "[" + strings.Repeat("0,", 30_000) + "0]"
	classes, _ := json.Marshal(strings.Repeat(`\pL`, 15_000))
	for _, c := range []struct {
		schema, value  string
		fits, tooLarge bool
	}{
		{schema: chain, value: `{"a":1}`, fits: true},
		{schema: chain, value: `1`, fits: true},
		{schema: `{"anyOf":[{"$ref":"#"},{"$ref":"#"}]}`, value: `{"a":1}`},
		{schema: `{"items":{"allOf":[{"type":"string"},{"minimum":1},false]},"contains":false}`, value: many},
		{schema: `{"uniqueItems":true}`, value: many},
		{schema: `{"format":"regex"}`, value: string(classes), tooLarge: true},
		{schema: `{"format":"regex"}`, value: `"` + strings.Repeat("a{1000}", 3000) + `"`, tooLarge: true},
		{schema: `{"format":"regex"}`, value: `"^\\pL{1,64}$"`, fits: true},
	} {
		_, schema := compile(t, c.schema)
		fault, err := schema.Check(t.Context(), decode(t, c.value), byDepth)
		if effort.TooLarge(err) != c.tooLarge || err == nil && (fault == nil) != c.fits {
			t.Errorf("%.80s on %.40s gave %v, %v", c.schema, c.value, fault, err)
		}
	}
}
