package yamltext_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/remit/remit/internal/yamltext"
)

func set(t *testing.T, text string, value any) (string, error) {
	t.Helper()
	file, err := yamltext.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	edits, err := file.Sections("top")[0].Set(value)
	if err != nil {
		return "", err
	}
	changed, err := file.With(edits)
	return string(changed), err
}

func decoded(t *testing.T, text string) (value any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestSetChangesOnlyWhatDiffers(t *testing.T) {
	utf16 := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	for _, c := range []struct{ before, value, after string }{
		{"top:\n    z:   'é' # one\n    a: 1_000\n", `{"z": "x", "a": 1000}`, "top:\n    z: x # one\n    a: 1_000\n"},
		{"\ufefftop:\r\n  a: 1\r\nnext: 2", `{"a": 1, "b": "${X}"}`, "\ufefftop:\r\n  a: 1\r\n  b: !!str \"${X}\"\r\nnext: 2\r\n"},
		{utf16("top: {a: 1}\r\n"), `{"a": 2}`, utf16("top: {a: 2}\r\n")},
		{"top: {a: 1, b: 2, c: 3}\n", `{"b": 2, "d": 4}`, "top: {b: 2, d: 4}\n"},
		{"top:\n  a: | # why\n    # text\n\n  b:\n", `{"a": 1, "b": 2}`, "top:\n  # why\n  a: 1\n\n  b: 2\n"},
		{"top:\n  a:\n  - x # keep\n  b: 1\n", `{"b": 1}`, "top:\n  # keep\n  b: 1\n"},
		{"base: &b {a: 1, c: 1}\n---\nbase: &b {a: 1, c: 1}\ntop: {<<: *b, d: 1}\n", `{"a": 2, "c": 1, "d": 1}`, "base: &b {a: 1, c: 1}\n---\nbase: &b {a: 1, c: 1}\ntop: {<<: *b, d: 1, a: 2}\n"},
	} {
		if got, err := set(t, c.before, decoded(t, c.value)); got != c.after || err != nil {
			t.Errorf("%q became %q, %v; want %q", c.before, got, err, c.after)
		}
	}
}

func TestSetLeavesWhatAnAnchorShares(t *testing.T) {
	for _, value := range []string{`{"a": {"x": 2}, "b": {"x": 1}}`, `{"b": {"x": 1}}`, `1`} {
		if got, err := set(t, "top:\n  a: &a {x: 1}\n  b: *a\n", decoded(t, value)); err == nil {
			t.Errorf("%s gave\n%s", value, got)
		}
	}
}

// styler writes values in every style that a person or a formatter might.
type styler struct {
	*rand.Rand
	comments int
}

func (s *styler) value(depth int) any {
	texts := []any{"a", "two words", "é😀", "it's", `"q" \`, "x # y", "l1\n# l2\n", "", "{", true, nil, json.Number("7")}
	switch kind := s.IntN(4); {
	case depth == 0 || kind == 0:
		return texts[s.IntN(len(texts))]
	case kind == 1:
		return []any{s.value(depth - 1), s.value(0)}[:s.IntN(3)]
	}
	fields := map[string]any{}
	for range s.IntN(5) {
		fields[string(rune('a'+s.IntN(5)))] = s.value(depth - 1)
	}
	return fields
}

func (s *styler) change(value any) any {
	fields, isMapping := value.(map[string]any)
	if !isMapping || s.IntN(8) == 0 {
		return []any{value, s.value(2)}[s.IntN(2)]
	}
	changed := map[string]any{string(rune('a' + s.IntN(7))): s.value(2)}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if s.IntN(4) > 0 {
			changed[key] = s.change(fields[key])
		}
	}
	return changed
}

func (s *styler) lineEnd() string {
	if s.IntN(2) == 0 {
		return "\n"
	}
	s.comments++
	return fmt.Sprintf(" # note%d, it's {\n", s.comments)
}

func (s *styler) flow(value any, indent string) string {
	gap := func() string {
		if s.IntN(3) == 0 {
			return s.lineEnd() + indent
		}
		return strings.Repeat(" ", s.IntN(2))
	}
	fields, _ := value.(map[string]any)
	if len(fields) == 0 {
		return yamltext.Flow(value)
	}
	text := "{"
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		text += gap() + key + ": " + s.flow(fields[key], indent) + gap() + ","
	}
	return text[:len(text)-s.IntN(2)] + gap() + "}"
}

func (s *styler) block(value any, indent string) string {
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	switch {
	case value == "l1\n# l2\n":
		return " |" + s.lineEnd() + indent + "l1\n" + indent + "# l2\n"
	case value == "two words":
		return " two\n" + indent + "words" + s.lineEnd()
	case value == nil:
		return s.lineEnd()
	case len(fields)+len(items) == 0 || s.IntN(3) == 0:
		return " " + s.flow(value, indent) + s.lineEnd()
	}
	text := s.lineEnd()
	for _, item := range items {
		text += indent + "- " + s.flow(item, indent+"  ") + s.lineEnd()
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		text += indent + key + ":" + s.block(fields[key], indent+"   ")
	}
	return text
}

func TestSetGivesTheValueAndKeepsEveryComment(t *testing.T) {
	note := regexp.MustCompile(`# note\d+, it's \{`)
	for seed := range uint64(5000) {
		s := &styler{Rand: rand.New(rand.NewPCG(seed, 0))}
		old := s.value(3)
		want := s.change(old)
		before := "top:" + s.block(old, " ") + "last: 1\n"
		if seed%2 == 0 {
			before = strings.ReplaceAll(before, "\n", "\r\n")
		}
		after, err := set(t, before, want)
		var got map[string]any
		if err == nil {
			err = yaml.Unmarshal([]byte(after), &got)
		}
		gotJSON, _ := json.Marshal(got)
		wantJSON, _ := json.Marshal(map[string]any{"top": want, "last": 1})
		if err != nil || string(gotJSON) != string(wantJSON) || len(note.FindAllString(after, -1)) != len(note.FindAllString(before, -1)) {
			t.Fatalf("seed %d: %v; want %s, and\n%s\nbecame\n%s", seed, err, wantJSON, before, after)
		}
	}
}
