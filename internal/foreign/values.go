package foreign

import (
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// limits holds the keywords that look at one value, each with the test of what it may say.
var limits = map[string]func(any) bool{
	"type": isType, "enum": isChoices, "const": isAny, "pattern": is[string], "format": is[string],
	"minimum": is[json.Number], "maximum": is[json.Number], "exclusiveMinimum": is[json.Number], "exclusiveMaximum": is[json.Number],
	"multipleOf": isPositive, "uniqueItems": is[bool], "required": isNames, "dependentRequired": isNamesByName,
	"minLength": isCount, "maxLength": isCount, "minItems": isCount, "maxItems": isCount,
	"minContains": isCount, "maxContains": isCount, "minProperties": isCount, "maxProperties": isCount,
}

// remarks holds the keywords that limit nothing, in the same way.
var remarks = map[string]func(any) bool{
	"title": is[string], "description": is[string], "$comment": is[string], "default": isAny, "examples": is[[]any],
	"deprecated": is[bool], "readOnly": is[bool], "writeOnly": is[bool],
}

var (
	jsonTypes = []any{"string", "number", "integer", "boolean", "object", "array", "null"}
	// storageFormats say how a program keeps a value, so nobody needs to hear that they are not enforced.
	storageFormats = strings.Fields("int8 int16 int32 int64 uint uint8 uint16 uint32 uint64 float double password binary")
)

func isAny(any) bool { return true }

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

func isChoices(value any) bool {
	choices, _ := value.([]any)
	return len(choices) > 0
}

// typesOf gives the value of type as a new list, or nil.
func typesOf(value any) []any {
	if name, isText := value.(string); isText {
		return []any{name}
	}
	names, _ := value.([]any)
	return slices.Clone(names)
}

func isType(value any) bool {
	names := typesOf(value)
	return len(names) > 0 && isNames(names) && !slices.ContainsFunc(names, func(name any) bool { return !slices.Contains(jsonTypes, name) })
}

func isNames(value any) bool {
	names, isList := value.([]any)
	return isList && !slices.ContainsFunc(names, func(name any) bool { return !is[string](name) })
}

func isNamesByName(value any) bool {
	byName, ok := value.(object)
	for _, names := range byName {
		ok = ok && isNames(names)
	}
	return ok
}

// asFloat is NaN for what is not a number.
func asFloat(value any) float64 {
	number, isNumber := value.(json.Number)
	if !isNumber {
		return math.NaN()
	}
	f, _ := number.Float64() // one that is too large gives infinity
	return f
}

func isPositive(value any) bool { return asFloat(value) > 0 }

func isCount(value any) bool {
	f := asFloat(value)
	return f >= 0 && f == math.Trunc(f)
}

// outOfReach reports a bound that no param can pass, such as the largest float.
func outOfReach(keyword string, value any) bool {
	const far = 1e21
	if strings.HasPrefix(keyword, "max") || keyword == "exclusiveMaximum" {
		return asFloat(value) >= far
	}
	return (keyword == "minimum" || keyword == "exclusiveMinimum") && asFloat(value) <= -far
}

// withoutRepeats mends the lists of names, in which 2020-12 allows none twice.
func withoutRepeats(keyword string, value any) any {
	if keyword == "dependentRequired" {
		byName := object{}
		for name, names := range value.(object) {
			byName[name] = withoutRepeats("required", names)
		}
		return byName
	}
	names, isList := value.([]any)
	if !isList || keyword != "required" && keyword != "type" {
		return value
	}
	seen := map[any]bool{}
	return slices.DeleteFunc(slices.Clone(names), func(name any) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}

// What a bundle's YAML takes.
const (
	maxValueDepth = 12
	maxDigits     = 1000
	// maxKeyBytes leaves room for escapes, since YAML reads no key of more than 1,024 characters.
	maxKeyBytes = 250
)

var longExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)

// readable copies a value, with each number spelt as a bundle reads it.
func readable(value any, depth int) (_ any, ok bool) {
	if depth > maxValueDepth {
		return nil, false
	}
	switch value := value.(type) {
	case json.Number:
		if !longExponent.MatchString(string(value)) {
			return value, len(value) <= maxDigits
		}
		f, err := value.Float64()
		return json.Number(strconv.FormatFloat(f, 'f', -1, 64)), err == nil && f != 0
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i], ok = readable(item, depth+1)
			if !ok {
				return nil, false
			}
		}
		return items, true
	case object:
		fields := object{}
		for name, field := range value {
			fields[name], ok = readable(field, depth+1)
			if !ok || len(name) > maxKeyBytes {
				return nil, false
			}
		}
		return fields, true
	}
	return value, true
}
