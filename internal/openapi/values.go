package openapi

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/plaintext"
)

// object is a JSON object. The functions below read a value of another type as if it were missing.
type object = map[string]any

func asObject(value any) object {
	found, _ := value.(object)
	return found
}

func asList(value any) []any {
	found, _ := value.([]any)
	return found
}

func asText(value any) string {
	found, _ := value.(string)
	return found
}

func asTexts(value any) (texts []string) {
	for _, item := range asList(value) {
		texts = append(texts, asText(item))
	}
	return texts
}

func listOf(texts []string) (list []any) {
	for _, text := range texts {
		list = append(list, text)
	}
	return list
}

func keys(fields object) []string { return slices.Sorted(maps.Keys(fields)) }

func has(fields object, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return fields[name] != nil })
}

// prose makes a description into one line that holds no substitution and no sample of a credential.
func prose(value any) string {
	const most = 500
	text := asText(value)
	text = strings.Join(strings.Fields(text[:min(len(text), 8*most)]), " ")
	text = bundle.WithoutCredentials(plaintext.Printable(text, most))
	return strings.ReplaceAll(text, "${", "$ {")
}

var notInIdentifier = regexp.MustCompile(`[^A-Za-z0-9]+`)

// identifier keeps the letters and digits of a text, with _ between its words. It may be empty.
func identifier(text string) string {
	const most = 56
	text = notInIdentifier.ReplaceAllString(text, "_")
	return strings.Trim(text[:min(len(text), most)], "_")
}

// unused gives the first of name, name_2, name_3 and so on that is not taken.
func unused(name string, taken func(string) bool) string {
	candidate := name
	for n := 2; taken(candidate); n++ {
		candidate = fmt.Sprintf("%s_%d", name, n)
	}
	return candidate
}

// namer gives out names that differ even where case is ignored, as it is in some file systems.
type namer map[string]int

func (n namer) take(name string) string {
	key := strings.ToLower(name)
	candidate := name
	for n[strings.ToLower(candidate)] > 0 {
		n[key]++
		candidate = fmt.Sprintf("%s_%d", name, n[key])
	}
	n[strings.ToLower(candidate)] = 1
	return candidate
}
