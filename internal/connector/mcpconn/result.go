package mcpconn

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/connector/mcpconn/mcpclient"
)

// maxSaid bounds the server's words about an error.
const maxSaid = 16 << 10

// result is a tool's answer, in the server's own bytes.
type result struct {
	Content    mcpclient.Raw `json:"content"`
	Structured mcpclient.Raw `json:"structuredContent"`
	IsError    bool          `json:"isError"`
	Meta       mcpclient.Raw `json:"_meta"`
	Type       string        `json:"resultType"`
	// code is that of a JSON-RPC error, and zero otherwise.
	code int64
}

// readResult reports whether text is a finished result.
func readResult(text []byte) (r result, ok bool) {
	if json.Unmarshal(text, &r) != nil || (r.Type != "" && r.Type != "complete") {
		return result{}, false
	}
	if r.Content == nil || string(r.Content) == "null" {
		r.Content = mcpclient.Raw("[]")
		return r, r.Structured != nil
	}
	return r, r.Content[0] == '['
}

// errorResult shows a JSON-RPC error as a tool's.
func errorResult(failure *mcpclient.Error) result {
	content, _ := json.Marshal([]map[string]string{{"type": "text", "text": failure.Message}}) // only strings
	return result{Content: content, IsError: true, code: failure.Code}
}

// body is what an action's expressions see. isError is always there, since an absent field would be an error to them.
func (r result) body() json.RawMessage {
	parts := [][]byte{[]byte(`{"content":`), r.Content}
	if r.Structured != nil {
		parts = append(parts, []byte(`,"structuredContent":`), r.Structured)
	}
	end := `,"isError":` + strconv.FormatBool(r.IsError)
	if r.code != 0 {
		end += `,"code":` + strconv.FormatInt(r.code, 10)
	}
	return slices.Concat(append(parts, []byte(end+"}"))...)
}

// ownMeta is the tool's _meta, without the name that the latest revision has a server add to every result.
func (r result) ownMeta() []byte {
	const serverInfo = "io.modelcontextprotocol/serverInfo"
	if !bytes.HasPrefix(r.Meta, []byte("{")) {
		return nil
	}
	if !bytes.Contains(r.Meta, []byte("serverInfo")) {
		return slices.Clone(r.Meta) // or it would keep the whole reply in memory
	}
	var members map[string]json.RawMessage
	_ = json.Unmarshal(r.Meta, &members) // it is an object
	delete(members, serverInfo)
	if len(members) == 0 {
		return nil
	}
	own, _ := json.Marshal(members) // it was read from JSON
	return own
}

// words is the text blocks of an error, or its structured content if it has none.
func (r result) words() []byte {
	var words []byte
	blocks := json.NewDecoder(bytes.NewReader(r.Content))
	_, _ = blocks.Token() // the array's bracket
	for blocks.More() && len(words) < maxSaid {
		var block struct {
			Text string `json:"text"`
		}
		_ = blocks.Decode(&block) // a block of another shape has no words
		if block.Text != "" {
			words = append(append(words, block.Text...), '\n')
		}
	}
	if words == nil {
		return r.Structured
	}
	return words
}

// saidIn is the server's words in an answer without a result.
func (v *visit) saidIn(answer mcpclient.Answer) string {
	if answer.Error != nil {
		return v.said([]byte(answer.Error.Message))
	}
	return v.said(answer.Text)
}

// said redacts the server's words before it cuts them, so that no half of a credential stays.
func (v *visit) said(words []byte) string {
	if json.Valid(words) {
		words = v.use.Body(words) // an escape may spell a credential
	}
	text := strings.TrimSpace(v.use.Redact(string(words)))
	return strings.ToValidUTF8(strings.Clone(text[:min(len(text), maxSaid)]), "")
}
