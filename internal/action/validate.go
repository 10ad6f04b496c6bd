package action

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/remit/remit/internal/conform"
	"github.com/remit/remit/internal/effort"
	"github.com/remit/remit/internal/plaintext"
	"github.com/remit/remit/internal/suggest"
)

var english = message.NewPrinter(language.English)

// validate checks params against the schema. The error is a *ParamError, unless the check could not be finished.
func (a *Action) validate(ctx context.Context, params Params) error {
	fault, err := a.schema.Check(ctx, params.values, a.compareFaults)
	switch {
	case effort.TooLarge(err):
		return &ParamError{Message: fmt.Sprintf("they could not be checked against the schema, because %v; send less", err)}
	case err != nil:
		return err
	case fault != nil:
		return a.describe(*fault)
	}
	return nil
}

// compareFaults picks the fault to report, always the same one. An undeclared field comes first, since a
// misspelt field is a missing one too; then the deepest, since a fault inside a field condemns all of it.
func (a *Action) compareFaults(x, y conform.Fault) int {
	xField := fieldOf(x)
	yField := fieldOf(y)
	if order := cmp.Or(cmp.Compare(rank(x, xField), rank(y, yField)), cmp.Compare(xField, yField)); order != 0 {
		return order
	}
	return cmp.Compare(a.describe(x).Message, a.describe(y).Message)
}

func rank(fault conform.Fault, field string) int {
	depth := strings.Count(field, ".")
	switch fault.Kind.(type) {
	case *kind.AdditionalProperties:
		return -MaxParamsBytes
	case *kind.FalseSchema:
		return -2*depth + 1
	}
	return -2 * depth
}

// fieldOf names the field that a fault is about. That may be one that is missing.
func fieldOf(fault conform.Fault) string {
	path := slices.Clip(fault.Path)
	switch failed := fault.Kind.(type) {
	case *kind.Required:
		path = append(path, failed.Missing[0])
	case *kind.AdditionalProperties:
		path = append(path, slices.Min(failed.Properties))
	}
	return plaintext.Printable(strings.Join(path, "."), 256)
}

func (a *Action) describe(fault conform.Fault) *ParamError {
	var text string
	switch failed := fault.Kind.(type) {
	case *kind.Required:
		text = "this field is required"
	case *kind.AdditionalProperties:
		text = "the action declares no such field" + suggest.Hint(slices.Min(failed.Properties), a.fieldsAt(fault.Path))
	case *kind.FalseSchema:
		text = "this field is not allowed here"
	case *kind.AnyOf:
		text = "it fits none of the forms that the schema allows"
	default:
		text = failed.LocalizedString(english)
	}
	return &ParamError{Field: fieldOf(fault), Message: plaintext.Printable(text, 512)}
}

func (a *Action) fieldsAt(path []string) []string {
	shape := a.use.Input.Fields[nameParams].Shape
	for _, step := range path {
		if shape == nil {
			break
		}
		shape = cmp.Or(shape.Fields[step].Shape, shape.Items)
	}
	if shape == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(shape.Fields))
}
