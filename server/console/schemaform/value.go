package schemaform

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/conform"
)

var (
	wholeNumber   = regexp.MustCompile(`^-?(0|[1-9]\d*)$`)
	decimalNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)
	// Half the world writes 2500 as 2.500, and nobody needs that last zero to write 2.5.
	perhapsThousands = regexp.MustCompile(`^-?[1-9]\d{0,2}\.\d\d0$`)
)

// valueOf reads the text of one control, which is not empty.
func (f *Field) valueOf(text string) (value json.RawMessage, problem string) {
	if !utf8.ValidString(text) {
		return nil, "This is not valid text."
	}
	switch f.Kind {
	case Integer:
		if !wholeNumber.MatchString(text) {
			return nil, "Write a whole number in digits alone, as in 1000: no commas, points, spaces or leading zeros."
		}
	case Decimal:
		if !decimalNumber.MatchString(text) {
			return nil, "Write digits with a point for decimals, as in 1000 or 12.50: no commas, spaces or leading zeros."
		}
		if perhapsThousands.MatchString(text) {
			asDecimal := strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
			return nil, "This can be read in two ways. Write " + strings.Replace(text, ".", "", 1) + " or " + asDecimal + "."
		}
	case JSON:
		if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
			return nil, "This is not JSON: " + err.Error() + "."
		}
	case Choice:
		i := slices.IndexFunc(f.Options, func(o Option) bool { return o.Value == text })
		if i < 0 {
			return nil, "Choose one of those offered."
		}
		text = string(f.Options[i].json)
	default:
		value, _ = json.Marshal(text) // any string can be
		return value, ""
	}
	return json.RawMessage(text), alteration(text)
}

// alteration says what of some valid JSON would change on its way through the API, which carries numbers as doubles.
func alteration(text string) string {
	altered := canonical.FirstAltered([]byte(text), isExact)
	switch {
	case altered == nil:
		return ""
	case altered.Number == "":
		return "The member " + altered.Field() + " is given twice. Keep one."
	}
	return "A number here has more digits than Remit can carry, and would be rounded. Up to 15 are safe."
}

func isExact(number json.Number) bool {
	f, err := number.Float64()
	return err == nil && math.Abs(f) < 1<<53 && canonical.Digits(canonical.Float(f)) == canonical.Digits(number)
}

// check gives the first way in which a value does not fit its field. It is only there to put the problem
// beside the field: the server checks again, so a value that cannot be checked here is let through.
func (f *Field) check(value json.RawMessage) (problem string) {
	if f.schema == nil || f.schema.DraftVersion == 0 {
		return ""
	}
	decoded, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
	if err != nil {
		return ""
	}
	prepared, err := conform.Prepare(f.schema)
	if err != nil {
		return ""
	}
	// The check has a limit of its own on work.
	fault, _ := prepared.Check(context.Background(), decoded, func(a, b conform.Fault) int { return slices.Compare(a.Path, b.Path) })
	switch {
	case fault == nil:
		return ""
	case len(fault.Path) > 0:
		return "At " + strings.Join(fault.Path, ".") + ": " + explain(fault.Kind)
	}
	return explain(fault.Kind)
}
