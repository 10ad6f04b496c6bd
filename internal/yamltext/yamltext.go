// Package yamltext writes JSON values as YAML that a person can edit and a bundle reads back unchanged.
// Whatever a text holds, it cannot become a key, a comment or a value of another type.
//
// It also changes values in a file that a person has edited, and leaves every other character where it was.
package yamltext

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// width is how long a mapping may be and still stay on one line.
const width = 100

var (
	bareWord = regexp.MustCompile(`^(\$?[A-Za-z_]|/)[\w./-]*$`)
	// notText is what some reader of YAML takes for a boolean, null or a number.
	notText = regexp.MustCompile(`(?i)^(true|false|null|yes|no|on|off|y|n|_[\d_.].*)$`)
)

// tagged is a text that is written after !!str.
type tagged string

// Verbatim gives a copy of a value in which a bundle takes no text for a ${VARIABLE}.
func Verbatim(value any) any {
	switch value := value.(type) {
	case string:
		if strings.Contains(value, "${") {
			return tagged(value)
		}
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = Verbatim(item)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = Verbatim(field)
		}
		return fields
	}
	return value
}

// Flow writes a value on one line.
func Flow(value any) string {
	var items []string
	switch value := value.(type) {
	case string:
		return quote(value)
	case tagged:
		return "!!str " + quote(string(value))
	case []any:
		for _, item := range value {
			items = append(items, Flow(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			items = append(items, quote(key)+": "+Flow(value[key]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	}
	encoded, _ := json.Marshal(value) // it was read from JSON or from flags
	return string(encoded)
}

func quote(text string) string {
	switch {
	case bareWord.MatchString(text) && !notText.MatchString(text):
		return text
	case strings.ContainsAny(text, `"\`) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	// Each of Go's escapes means the same in YAML.
	return strconv.Quote(text)
}

// Entry writes a key with its value, as whole lines. A long mapping gets a line for each of its keys.
func Entry(indent, key string, value any) string {
	var out strings.Builder
	writeEntry(&out, indent, key, value)
	return out.String()
}

func writeEntry(out *strings.Builder, indent, key string, value any) {
	out.WriteString(indent + quote(key) + ":")
	fields, _ := value.(map[string]any)
	if len(fields) == 0 || roomAfter(fields, width) >= 0 {
		out.WriteString(" " + Flow(value) + "\n")
		return
	}
	out.WriteString("\n")
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		writeEntry(out, indent+"  ", name, fields[name])
	}
}

// roomAfter estimates what is left of a line after a value. It stops looking once nothing is.
func roomAfter(value any, room int) int {
	const punctuation = 4
	if room < 0 {
		return room
	}
	switch value := value.(type) {
	case string:
		room -= len(value)
	case tagged:
		room -= len(value)
	case []any:
		for _, item := range value {
			room = roomAfter(item, room)
		}
	case map[string]any:
		for key, item := range value {
			room = roomAfter(item, room-len(key))
		}
	}
	return room - punctuation
}
