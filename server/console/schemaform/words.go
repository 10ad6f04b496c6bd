package schemaform

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

func titleOf(key string) string {
	if key == "" {
		return `""`
	}
	first, size := utf8.DecodeRuneInString(key)
	return string(unicode.ToUpper(first)) + strings.ReplaceAll(key[size:], "_", " ")
}

var formatHints = map[string]string{
	"date-time": "A date and time with its offset, as in 2030-01-31T17:00:00+01:00.",
	"time":      "A time with its offset, as in 17:00:00+01:00.",
	"duration":  "A duration, as in P3D or PT2H30M.",
	"email":     "An email address.",
	"uri":       "A whole address, as in https://example.com/page.",
}

var formatKeyboards = map[string]string{"email": "email", "uri": "url"}

func describeText(f *Field, s *jsonschema.Schema) {
	f.Kind = Line
	switch {
	case s.Format != nil && s.Format.Name == "date":
		f.Kind = Date
	case s.Format != nil:
		f.Hint = cmp.Or(formatHints[s.Format.Name], "In the format "+s.Format.Name+".")
		f.Keyboard = formatKeyboards[s.Format.Name]
	case s.Pattern != nil:
		f.Hint = "It must match " + s.Pattern.String()
	case s.MaxLength == nil:
		f.Kind = LongText
	default:
		f.Hint = fmt.Sprintf("Up to %d characters.", *s.MaxLength)
		if *s.MaxLength > maxLine {
			f.Kind = LongText
		}
	}
}

func describeNumber(f *Field, s resolved) {
	f.Kind = Decimal
	f.Hint = "A number with a point for decimals, as in 1234.5"
	if s.typeName == "integer" {
		f.Kind = Integer
		f.Hint = "A whole number"
	}
	// A phone's number pads have no minus, and in many countries no point.
	if f.Kind == Integer && s.Minimum != nil && s.Minimum.Sign() >= 0 {
		f.Keyboard = "numeric"
	}
	if s.Minimum != nil {
		f.Hint += ", at least " + decimal(s.Minimum)
	}
	if s.Maximum != nil {
		f.Hint += ", at most " + decimal(s.Maximum)
	}
	f.Hint += "."
}

func decimal(r *big.Rat) string {
	places, _ := r.FloatPrec()
	return r.FloatString(places)
}

// maxNamed is the most members that a hint names.
const maxNamed = 20

func jsonHint(schema *jsonschema.Schema) string {
	keys := slices.Sorted(maps.Keys(resolve(schema).Properties))
	if len(keys) == 0 || len(keys) > maxNamed {
		return `JSON, as in {"name": "text"}, [1, 2] or "text".`
	}
	return "A JSON object. Its members include " + strings.Join(keys, ", ") + "."
}

// explain says what to do about a fault.
func explain(fault jsonschema.ErrorKind) string {
	switch k := fault.(type) {
	case *kind.Minimum:
		return "It must be at least " + decimal(k.Want) + "."
	case *kind.Maximum:
		return "It must be at most " + decimal(k.Want) + "."
	case *kind.ExclusiveMinimum:
		return "It must be more than " + decimal(k.Want) + "."
	case *kind.ExclusiveMaximum:
		return "It must be less than " + decimal(k.Want) + "."
	case *kind.MultipleOf:
		return "It must be a multiple of " + decimal(k.Want) + "."
	case *kind.MinLength:
		return fmt.Sprintf("It needs at least %d characters, and has %d.", k.Want, k.Got)
	case *kind.MaxLength:
		return fmt.Sprintf("It may have %d characters, and has %d.", k.Want, k.Got)
	case *kind.MinItems:
		return fmt.Sprintf("Give at least %d.", k.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("Give at most %d.", k.Want)
	case *kind.UniqueItems:
		return "Two of these are the same."
	case *kind.Pattern:
		return "It must match " + k.Want
	case *kind.Format:
		return fmt.Sprintf("This is not a valid %s: %v.", k.Want, k.Err)
	case *kind.Required:
		return "It needs " + strings.Join(k.Missing, ", ") + "."
	case *kind.DependentRequired:
		return "With " + k.Prop + " it also needs " + strings.Join(k.Missing, ", ") + "."
	case *kind.Type:
		return "It must be of the type " + strings.Join(k.Want, " or ") + "."
	}
	return "It does not fit the schema's " + cmp.Or(strings.Join(fault.KeywordPath(), " "), "rules") + "."
}
