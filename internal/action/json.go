package action

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Decode reads one JSON value, with numbers as json.Number.
// It refuses what encoding/json would silently repair: invalid UTF-8 and a repeated key.
func Decode(data []byte) (any, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("the JSON is not valid UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	err := decoder.Decode(&value)
	if _, end := decoder.Token(); err != nil || !errors.Is(end, io.EOF) {
		return nil, errors.New("this is not one whole JSON value")
	}
	if keysWritten(data) != keysKept(value) {
		return nil, errors.New("an object repeats a key")
	}
	return value, nil
}

func keysWritten(valid []byte) (keys int) {
	quoted := false
	for i := 0; i < len(valid); i++ {
		switch c := valid[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ':' && !quoted:
			keys++
		}
	}
	return keys
}

func keysKept(value any) (keys int) {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			keys += 1 + keysKept(field)
		}
	case []any:
		for _, item := range value {
			keys += keysKept(item)
		}
	}
	return keys
}

// encode writes decoded JSON in canonical form: sorted keys, no spaces, one spelling for each
// string and number. Digests rest on these bytes, so no library's choices are in them.
func encode(value any) json.RawMessage { return appendJSON(make([]byte, 0, 256), value) }

func appendJSON(out []byte, value any) []byte {
	switch value := value.(type) {
	case bool:
		return strconv.AppendBool(out, value)
	case string:
		return appendString(out, value)
	case json.Number:
		return append(out, spell(value)...)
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

// spell gives a number its canonical spelling. One that a float64 cannot hold keeps its own.
func spell(number json.Number) json.Number {
	if number != "-0" && !strings.ContainsAny(string(number), ".eE") {
		return number
	}
	if f, err := number.Float64(); err == nil && digits(spellFloat(f)) == digits(number) {
		return spellFloat(f)
	}
	return number
}

func spellFloat(f float64) json.Number {
	switch magnitude := max(f, -f); {
	case magnitude == 0:
		return "0"
	case magnitude < 1e-6 || magnitude >= 1e21:
		return json.Number(strconv.FormatFloat(f, 'e', -1, 64))
	}
	return json.Number(strconv.FormatFloat(f, 'f', -1, 64))
}

// digits are a number's significant digits.
func digits(number json.Number) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(string(number)), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

// scalarText is a string, number or boolean as it goes into a URL or a form.
func scalarText(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case json.Number, bool:
		return string(encode(value)), true
	}
	return "", false
}

func anys[T any](items []T) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = item
	}
	return list
}

func object(texts map[string]string) map[string]any {
	fields := make(map[string]any, len(texts))
	for name, text := range texts {
		fields[name] = text
	}
	return fields
}
