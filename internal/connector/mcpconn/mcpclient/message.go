package mcpclient

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Raw is a part of a JSON text. Unlike json.RawMessage it is no copy, so it is for json.Unmarshal of a
// text that nobody changes afterwards.
type Raw []byte

// UnmarshalJSON implements json.Unmarshaler.
func (r *Raw) UnmarshalJSON(text []byte) error {
	*r = text
	return nil
}

// Error is a JSON-RPC error.
type Error struct {
	Code    int64  `json:"code"`
	Message string `json:"message"`
}

// message is whatever a server sends.
type message struct {
	Version string `json:"jsonrpc"`
	ID      Raw    `json:"id"`
	Method  string `json:"method"`
	Params  Raw    `json:"params"`
	Result  Raw    `json:"result"`
	Error   *Error `json:"error"`
}

// parse reports whether text is a JSON-RPC message.
func parse(text []byte) (m message, ok bool) {
	err := json.Unmarshal(text, &m)
	return m, err == nil && m.Version == "2.0"
}

func (m message) isResponse() bool { return m.Method == "" && (m.Result != nil || m.Error != nil) }

// number reads one of this client's ids or tokens, however a server respells it. It is zero for any other.
func number(id Raw) int64 {
	value, _ := strconv.ParseFloat(strings.Trim(string(id), `"`), 64) // zero on an error
	return int64(value)
}

// replyTo answers a server's request.
func replyTo(m message) []byte {
	if m.Method == "ping" {
		return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":{}}`, m.ID)
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"Remit offers no sampling, elicitation or roots"}}`, m.ID)
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // only this package's own strings, numbers and maps
	return text
}
