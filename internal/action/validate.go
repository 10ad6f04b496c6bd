package action

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/remit/remit/internal/suggest"
)

var english = message.NewPrinter(language.English)

// explain picks one cause from a failed validation, always the same one. An undeclared field comes first,
// since a misspelt field is a missing one too; then the deepest, since a fault inside a field condemns all of it.
func (a *Action) explain(err error) *ParamError {
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return &ParamError{Message: err.Error()}
	}
	var found []*ParamError
	for _, cause := range causes(failure) {
		found = append(found, a.describe(cause))
	}
	rank := func(e *ParamError) int {
		if strings.HasPrefix(e.Message, undeclared) {
			return -MaxParamsBytes
		}
		return -2*strings.Count(e.Field, ".") + strings.Count(e.Message, notAllowed)
	}
	return slices.MinFunc(found, func(x, y *ParamError) int {
		return cmp.Or(cmp.Compare(rank(x), rank(y)), cmp.Compare(x.Field, y.Field), cmp.Compare(x.Message, y.Message))
	})
}

func causes(failure *jsonschema.ValidationError) (leaves []*jsonschema.ValidationError) {
	switch failure.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf, *kind.PropertyNames:
		// No one branch is the cause.
	default:
		for _, cause := range failure.Causes {
			leaves = append(leaves, causes(cause)...)
		}
	}
	if len(leaves) == 0 {
		return []*jsonschema.ValidationError{failure}
	}
	return leaves
}

const (
	undeclared = "the action declares no such field"
	notAllowed = "this field is not allowed here"
)

func (a *Action) describe(cause *jsonschema.ValidationError) *ParamError {
	path, text := slices.Clone(cause.InstanceLocation), cause.ErrorKind.LocalizedString(english)
	switch failed := cause.ErrorKind.(type) {
	case *kind.Required:
		path, text = append(path, failed.Missing[0]), "this field is required"
	case *kind.AdditionalProperties:
		name := slices.Min(failed.Properties)
		path, text = append(path, name), undeclared+suggest.Hint(name, a.fieldsAt(path))
	case *kind.FalseSchema:
		text = notAllowed
	case *kind.AnyOf:
		text = "it fits none of the forms that the schema allows"
	}
	return &ParamError{Field: printable(strings.Join(path, "."), 256), Message: printable(text, 512)}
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
