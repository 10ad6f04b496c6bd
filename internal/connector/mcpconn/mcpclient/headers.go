package mcpclient

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const codeHeaderMismatch = -32020

// mirrored is an argument that a tool's schema asks to have as a header too, under the modern revision.
type mirrored struct {
	path   []string
	header string
}

type headerSchema struct {
	Header     string                  `json:"x-mcp-header"`
	Properties map[string]headerSchema `json:"properties"`
}

func mirroredIn(schema Raw) []mirrored {
	if !bytes.Contains(schema, []byte("x-mcp-header")) {
		return nil
	}
	var root headerSchema
	_ = json.Unmarshal(schema, &root) // it skips what has another shape, such as the schema true
	return root.collect(nil)
}

func (s headerSchema) collect(path []string) (found []mirrored) {
	if len(path) > 0 && httpguts.ValidHeaderFieldName(s.Header) {
		found = append(found, mirrored{path: slices.Clone(path), header: "Mcp-Param-" + s.Header})
	}
	for name, property := range s.Properties {
		found = append(found, property.collect(append(path, name))...)
	}
	return found
}

// callHeader gives the headers that repeat parts of a call.
func (s *Session) callHeader(ctx context.Context, by Caller, call Call) (http.Header, error) {
	if by.Post == nil || !s.modern() {
		return nil, nil
	}
	if !s.Knows(call.Tool) {
		if _, err := s.Tools(ctx, by); err != nil {
			return nil, err
		}
	}
	header := http.Header{"Mcp-Name": {call.Tool}}
	wanted, _ := s.tools.lookUp(call.Tool)
	for _, argument := range wanted {
		if text, ok := textAt(Raw(call.Arguments), argument.path); ok {
			header.Set(argument.header, headerValue(text))
		}
	}
	return header, nil
}

// textAt spells the string, boolean or safe integer at a path.
func textAt(value Raw, path []string) (string, bool) {
	for _, name := range path {
		var members map[string]Raw
		_ = json.Unmarshal(value, &members) // anything else has no members
		value = members[name]
	}
	var text string
	if bytes.HasPrefix(value, []byte(`"`)) {
		err := json.Unmarshal(value, &text)
		return text, err == nil
	}
	text = string(value)
	if whole, err := strconv.ParseFloat(text, 64); err == nil {
		return strconv.FormatInt(int64(whole), 10), whole == math.Trunc(whole) && math.Abs(whole) < 1<<53
	}
	return text, text == "true" || text == "false"
}

// headerValue wraps in base64 what a header could not carry, or what would look wrapped.
func headerValue(text string) string {
	const before, after = "=?base64?", "?="
	unprintable := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if unprintable || strings.Trim(text, " ") != text || (strings.HasPrefix(text, before) && strings.HasSuffix(text, after)) {
		return before + base64.StdEncoding.EncodeToString([]byte(text)) + after
	}
	return text
}
