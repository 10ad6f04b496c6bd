package canonical

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

// Altered is a place in some JSON that would not survive as a protobuf Value.
type Altered struct {
	// Path holds the keys and indexes that lead to it.
	Path []string
	// Number is what stands there. It is empty if the last key of Path is given twice.
	Number json.Number
}

// Field writes the path as code does, such as params.items[0].cents.
func (a *Altered) Field() string {
	return fmt.Sprintf("%.300s", strings.TrimPrefix(strings.Join(a.Path, ""), "."))
}

// FirstAltered finds the first repeated key, or the first number that survives does not accept. The text
// must be valid JSON, which also bounds its depth.
func FirstAltered(text []byte, survives func(json.Number) bool) *Altered {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return firstAltered(decoder, survives)
}

func firstAltered(decoder *json.Decoder, survives func(json.Number) bool) *Altered {
	token, _ := decoder.Token()
	if number, ok := token.(json.Number); ok && !survives(number) {
		return &Altered{Number: number}
	}
	open, nested := token.(json.Delim)
	if !nested {
		return nil
	}
	seen := map[json.Token]bool{}
	for i := 0; decoder.More(); i++ {
		var key json.Token
		if open == '{' {
			key, _ = decoder.Token()
			if seen[key] {
				return &Altered{Path: []string{step(key, i)}}
			}
			seen[key] = true
		}
		if found := firstAltered(decoder, survives); found != nil {
			found.Path = append([]string{step(key, i)}, found.Path...)
			return found
		}
	}
	_, _ = decoder.Token()
	return nil
}

func step(key json.Token, index int) string {
	if key == nil {
		return fmt.Sprintf("[%d]", index)
	}
	return fmt.Sprintf(".%s", key)
}
