package action

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/remit/remit/internal/canonical"
)

// Limits on params.
const (
	MaxParamsBytes = 64 << 10
	// MaxRaisedParamsBytes is the most that an action may raise that limit to.
	MaxRaisedParamsBytes = 4 << 20
	MaxParamsDepth       = 32
	// maxExact is the first whole number that a float64 cannot tell from its neighbour.
	maxExact = 1 << 53
)

// ParamError says what is wrong with params.
type ParamError struct {
	// Field is a dotted path below params, such as "items.0.cents". It is empty for params as a whole.
	Field   string
	Message string
}

func (e *ParamError) Error() string {
	return strings.TrimSuffix("params."+e.Field, ".") + ": " + e.Message
}

func errTooLarge(limit int) *ParamError {
	return &ParamError{Message: fmt.Sprintf("they are larger than %d KiB; send a reference to the data instead", limit>>10)}
}

// Params are an intent's params, within the limits and in canonical form.
type Params struct {
	// JSON has equal bytes for equal values.
	JSON   json.RawMessage
	values map[string]any
}

// Canonical is the JSON of values that must keep to the usual limit.
func Canonical(values map[string]any) (json.RawMessage, error) {
	params, err := paramsWithin(values, MaxParamsBytes)
	return params.JSON, err
}

func parseParams(params json.RawMessage, limit int) (Params, error) {
	// Spaces and escapes may make a text several times the size of its canonical form.
	if len(params) > 8*limit {
		return Params{}, errTooLarge(limit)
	}
	value, err := Decode(params)
	if err != nil {
		return Params{}, &ParamError{Message: err.Error()}
	}
	object, ok := value.(map[string]any)
	if !ok {
		return Params{}, &ParamError{Message: "they must be a JSON object"}
	}
	return paramsWithin(object, limit)
}

// NewParams takes numbers as float64 or json.Number. It allows any size that some action could, and
// leaves the action's own limit to Bind. The error is a *ParamError.
func NewParams(params map[string]any) (Params, error) {
	return paramsWithin(params, MaxRaisedParamsBytes)
}

func paramsWithin(params map[string]any, limit int) (Params, error) {
	normal, err := (&normalizer{limit: limit, room: limit}).value(params, 1)
	if err != nil {
		return Params{}, err
	}
	encoded := canonical.Encode(normal)
	if len(encoded) > limit {
		return Params{}, errTooLarge(limit)
	}
	return Params{encoded, normal.(map[string]any)}, nil
}

// normalizer copies params with every number in canonical spelling. It stops as soon as they cannot fit.
type normalizer struct{ limit, room int }

func (n *normalizer) value(value any, depth int) (any, *ParamError) {
	if n.room--; n.room < 0 {
		return nil, errTooLarge(n.limit)
	}
	switch value := value.(type) {
	case nil, bool:
		return value, nil
	case string:
		return value, n.text(value)
	case float64:
		return normalFloat(value)
	case json.Number:
		return normalNumber(value)
	case int, int64:
		return normalNumber(json.Number(fmt.Sprint(value)))
	case []any:
		return n.array(value, depth)
	case map[string]any:
		return n.object(value, depth)
	}
	return nil, &ParamError{Message: fmt.Sprintf("a %T is not JSON", value)}
}

func (n *normalizer) text(text string) *ParamError {
	n.room -= len(text)
	if n.room < 0 {
		return errTooLarge(n.limit)
	}
	if !utf8.ValidString(text) {
		return &ParamError{Message: "the text is not valid UTF-8"}
	}
	return nil
}

func (n *normalizer) array(items []any, depth int) (any, *ParamError) {
	if depth > MaxParamsDepth {
		return nil, errTooDeep()
	}
	normal := make([]any, 0, min(len(items), n.room))
	for i, item := range items {
		item, err := n.value(item, depth+1)
		if err != nil {
			return nil, n.within(strconv.Itoa(i), err)
		}
		normal = append(normal, item)
	}
	return normal, nil
}

func (n *normalizer) object(fields map[string]any, depth int) (any, *ParamError) {
	if depth > MaxParamsDepth {
		return nil, errTooDeep()
	}
	normal := make(map[string]any, min(len(fields), n.room))
	for name, field := range fields {
		err := n.text(name)
		if err != nil {
			return nil, err
		}
		normal[name], err = n.value(field, depth+1)
		if err != nil {
			return nil, n.within(name, err)
		}
	}
	return normal, nil
}

// within adds a step to the error's field, unless the fault is the size of the whole.
func (n *normalizer) within(step string, err *ParamError) *ParamError {
	if n.room >= 0 {
		err.Field = strings.TrimSuffix(step+"."+err.Field, ".")
	}
	return err
}

func errTooDeep() *ParamError {
	return &ParamError{Message: fmt.Sprintf("params may nest at most %d levels deep", MaxParamsDepth)}
}

func normalFloat(f float64) (json.Number, *ParamError) {
	switch {
	case math.IsNaN(f):
		return "", &ParamError{Message: "NaN is not a number that JSON has"}
	case math.Abs(f) >= maxExact:
		return "", &ParamError{Message: "a number of magnitude 2^53 or more loses digits on the way; send it as a string"}
	}
	return canonical.Float(f), nil
}

func normalNumber(number json.Number) (json.Number, *ParamError) {
	f, err := number.Float64()
	if errors.Is(err, strconv.ErrSyntax) {
		return "", &ParamError{Message: "this is not a number"}
	}
	normal, problem := normalFloat(f)
	if problem == nil && canonical.Digits(normal) != canonical.Digits(number) {
		return "", &ParamError{Message: "the number would be rounded; send it as a string"}
	}
	return normal, problem
}
