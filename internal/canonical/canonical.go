// Package canonical writes JSON in one form: sorted keys, no spaces, and one spelling for each string
// and number. Digests rest on these bytes, so no library's choices are in them.
package canonical

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Encode writes decoded JSON, whose numbers are json.Number.
func Encode(value any) json.RawMessage { return appendJSON(make([]byte, 0, 256), value) }

func appendJSON(out []byte, value any) []byte {
	switch value := value.(type) {
	case bool:
		return strconv.AppendBool(out, value)
	case string:
		return appendString(out, value)
	case json.Number:
		return append(out, Number(value)...)
	case json.RawMessage:
		return append(out, value...)
	case []any:
		out = append(out, '[')
		for i, item := range value {
			out = appendJSON(comma(out, i), item)
		}
		return append(out, ']')
	case map[string]any:
		keys := make([]string, 0, 16)
		for key := range value {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		out = append(out, '{')
		for i, key := range keys {
			out = appendJSON(append(appendString(comma(out, i), key), ':'), value[key])
		}
		return append(out, '}')
	}
	return append(out, "null"...)
}

func comma(out []byte, index int) []byte {
	if index > 0 {
		return append(out, ',')
	}
	return out
}

func appendString(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for _, r := range text {
		if r >= ' ' && r != '"' && r != '\\' {
			out = utf8.AppendRune(out, r)
		} else if short := strings.IndexRune("\"\\\b\f\n\r\t", r); short >= 0 {
			out = append(out, '\\', `"\bfnrt`[short])
		} else {
			out = append(out, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		}
	}
	return append(out, '"')
}

// Number gives a number its canonical spelling. One that a float64 cannot hold keeps its own.
func Number(number json.Number) json.Number {
	if number != "-0" && !strings.ContainsAny(string(number), ".eE") {
		return number
	}
	if f, exact := asFloat(number); exact {
		return Float(f)
	}
	return number
}

// asFloat gives the nearest float64, and reports whether that reads back as the same number.
func asFloat(number json.Number) (f float64, exact bool) {
	f, err := number.Float64()
	return f, err == nil && Digits(Float(f)) == Digits(number)
}

// Double gives a number as a protobuf Value carries it, and reports whether that loses nothing. It allows
// for encoders that write every double with 17 digits, so that 0.1 is 0.10000000000000001.
func Double(number json.Number) (f float64, faithful bool) {
	f, exact := asFloat(number)
	return f, exact || Digits(number) == Digits(json.Number(strconv.FormatFloat(f, 'e', 16, 64))) && f != 0
}

// Float is the canonical spelling of a float64.
func Float(f float64) json.Number {
	switch magnitude := max(f, -f); {
	case magnitude == 0:
		return "0"
	case magnitude < 1e-6 || magnitude >= 1e21:
		return json.Number(strconv.FormatFloat(f, 'e', -1, 64))
	}
	return json.Number(strconv.FormatFloat(f, 'f', -1, 64))
}

// Digits are a number's significant digits.
func Digits(number json.Number) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(string(number)), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

// Text is a string, number or boolean as it goes into a URL or a form.
func Text(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case json.Number:
		// A target would not take 5e-07 for a price.
		if f, exact := asFloat(value); exact && f != 0 {
			return strconv.FormatFloat(f, 'f', -1, 64), true
		}
		return string(Number(value)), true
	case bool:
		return strconv.FormatBool(value), true
	}
	return "", false
}
