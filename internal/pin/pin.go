// Package pin is the content of an intent: what was asked for, and the call that was rendered from it.
// The intent's digest is the hash of these bytes with their salt.
package pin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/kinds"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/policy"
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

	// Dormant lists the slots of evidence that were left empty because no route had woken their tasks.
	Dormant []string          `json:"dormant,omitempty"`
	Facts   json.RawMessage   `json:"facts,omitempty"`
	Summary string            `json:"summary,omitempty"`
	Fields  map[string]string `json:"fields,omitempty"`
	Address string            `json:"address,omitempty"`
	// Call is nil if none was rendered. Encode and Open store it.
	Call connector.Request `json:"-"`
	// Arithmetic is what the call was rendered with, and so what its replies, records and undo are read with.
	Arithmetic policy.Arithmetic `json:"-"`
}

// stored is the JSON form of Content, whose call stands under the key of its kind.
type stored[Call any] struct {
	Content
	ByKind         map[string]Call `json:"call,omitempty"`
	ArithmeticName string          `json:"arithmetic,omitempty"`
}

// AsksSame reports whether two proposals ask for the same thing. The note is left out, since a model
// words it anew each time.
func (c Content) AsksSame(o Content) bool {
	return c.Action == o.Action && c.Purpose == o.Purpose && c.Compensates == o.Compensates && bytes.Equal(c.Params, o.Params) && c.citesSame(o)
}

// Asked is a hash that two proposals share just if they ask for the same thing.
func (c Content) Asked() string {
	parts := []string{c.Action, c.Purpose, c.Compensates, string(c.Params)}
	for _, slot := range slices.Sorted(maps.Keys(c.Evidence)) {
		parts = append(parts, slot, c.Evidence[slot].Handle)
	}
	return ids.Hash(parts...)
}

// Encode gives the content as JSON in which the params keep their canonical bytes.
func (c Content) Encode() (json.RawMessage, error) {
	content := stored[connector.Request]{Content: c, ArithmeticName: c.Arithmetic.Name()}
	if c.Call != nil {
		key, err := kinds.PinnedKey(c.Call)
		if err != nil {
			return nil, err
		}
		content.ByKind = map[string]connector.Request{key: c.Call}
	}
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(&content)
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
		Data stored[json.RawMessage] `json:"data"`
	}
	if err := json.Unmarshal(detail, &salted); err != nil {
		return Content{}, err
	}
	content := salted.Data.Content
	call, callErr := readCall(salted.Data.ByKind)
	arithmetic, arithmeticErr := policy.ArithmeticNamed(salted.Data.ArithmeticName)
	content.Call = call
	content.Arithmetic = arithmetic
	return content, errors.Join(callErr, arithmeticErr)
}

// readCall fails on a call that it does not understand, which would otherwise pass for none.
func readCall(byKind map[string]json.RawMessage) (connector.Request, error) {
	if len(byKind) > 1 {
		return nil, errors.New("the stored content has more than one call")
	}
	for key, encoded := range byKind {
		call, err := kinds.NewRequest(key)
		if err != nil {
			return nil, err
		}
		return call, json.Unmarshal(encoded, call)
	}
	return nil, nil
}
