package action

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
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
