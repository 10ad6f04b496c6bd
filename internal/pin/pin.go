// Package pin is the content of an intent: what was asked for, and the call that was rendered from it.
// The intent's digest is the hash of these bytes with their salt.
package pin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/receipts"
)

// ErrErased says that an intent's content is gone.
var ErrErased = errors.New("the intent's content has been erased")

// Content is what an approver approves.
type Content struct {
	Action      string           `json:"action"`
	Params      json.RawMessage  `json:"params"`
	Purpose     string           `json:"purpose,omitempty"`
	Note        string           `json:"note,omitempty"`
	Compensates string           `json:"compensates,omitempty"`
	Evidence    map[string]Cited `json:"evidence,omitempty"`

	Facts   json.RawMessage   `json:"facts,omitempty"`
	Summary string            `json:"summary,omitempty"`
	Address string            `json:"address,omitempty"`
	Call    connector.Request `json:"call,omitzero"`
}

// AsksSame reports whether two proposals ask for the same thing. The note is left out, since a model
// words it anew each time.
func (c Content) AsksSame(o Content) bool {
	return c.Action == o.Action && c.Purpose == o.Purpose && c.Compensates == o.Compensates && bytes.Equal(c.Params, o.Params) && c.citesSame(o)
}

// Encode gives the content as JSON in which the params keep their canonical bytes.
func (c Content) Encode() (json.RawMessage, error) {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(&c)
	return bytes.TrimSpace(buf.Bytes()), err
}

// Open reads the detail of an intent's first receipt, and only if it is the one that digest names.
func Open(detail []byte, digest string) (Content, error) {
	if detail == nil {
		return Content{}, ErrErased
	}
	if receipts.Hash(detail) != digest {
		return Content{}, fmt.Errorf("the stored content does not match the intent's digest %s", digest)
	}
	var salted struct {
		Data Content `json:"data"`
	}
	err := json.Unmarshal(detail, &salted)
	return salted.Data, err
}
