package mcpclient

import (
	"bytes"
	"regexp"
	"slices"
)

var versionKey = []byte(`"jsonrpc"`)

// sized is a message with the length of its text.
type sized struct {
	message
	size int
}

// messagesIn finds the messages in a line of a process's output. Anything may come before one, such as
// a log with no newline and half a quote, so the search runs from the line's end. A message that is
// quoted within a JSON log is not one.
func messagesIn(line []byte) (found []sized) {
	if !bytes.Contains(line, versionKey) {
		return nil
	}
	for {
		end := bytes.LastIndexByte(line, '}') + 1
		start := objectStart(line[:end])
		if start < 0 {
			slices.Reverse(found)
			return found
		}
		if m, ok := parse(line[start:end]); ok {
			found = append(found, sized{m, end - start})
		}
		line = line[:start]
	}
}

// objectStart finds the brace that matches the one at the end of text, or gives -1.
func objectStart(text []byte) int {
	depth := 0
	for i := len(text) - 1; i >= 0; i-- {
		switch text[i] {
		case '"':
			i = stringStart(text[:i])
		case '}':
			depth++
		case '{':
			depth--
			if depth == 0 {
				return i
			}
		}
	}
	return -1
}

// stringStart finds the last quote in text that is not escaped, or gives -1.
func stringStart(text []byte) int {
	for {
		i := bytes.LastIndexByte(text, '"')
		if i < 0 {
			return -1
		}
		text = text[:i]
		if backslashes := len(text) - len(bytes.TrimRight(text, `\`)); backslashes%2 == 0 {
			return i
		}
	}
}

var idMember = regexp.MustCompile(`"id"\s*:\s*"?(\d+)`)

// idsIn gives the ids in the two ends of a line that was too long to keep. Servers write a
// response's id before its result or after it.
func idsIn(ends []byte) (ids []int64) {
	if !bytes.Contains(ends, versionKey) || bytes.Contains(ends, []byte(`"method"`)) {
		return nil
	}
	for _, match := range idMember.FindAllSubmatch(ends, -1) {
		ids = append(ids, number(match[1]))
	}
	return ids
}
