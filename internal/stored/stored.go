// Package stored is the form in which the ledger keeps an intent's Progress: one CBOR map, mostly
// with numbers for keys. That is half the size of JSON, and every action writes it twice.
//
// The types in format.go are the format. A key, once released, keeps its meaning for good. To add a
// field to Progress, give it an unused key there, with omitempty or omitzero so that only the
// intents which use it differ, and copy it both ways in convert.go. An older release then refuses to
// change those intents, since writing one back would drop the field.
package stored

import (
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"

	"github.com/remit/remit/internal/intent"
)

// The options are fixed and valid, so there is no error. A reason may quote text that is not UTF-8.
var (
	encoder, _        = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()
	lenientDecoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()
	strictDecoder, _  = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, ExtraReturnErrors: cbor.ExtraDecErrorUnknownField}.DecMode()
)

// Encode gives the bytes that the ledger stores for p.
func Encode(p *intent.Progress) ([]byte, error) {
	s, err := storeProgress(p)
	if err != nil {
		return nil, fmt.Errorf("encoding an intent: %w", err)
	}
	return encoder.Marshal(s)
}

// Decode reads what Encode gave. Beside an error it returns the fields that it could read. The error
// is intent.ErrNewer if all that is wrong is a key that this release does not know.
func Decode(encoded []byte) (intent.Progress, error) {
	p, err := decode(strictDecoder, encoded)
	if _, unknown := errors.AsType[*cbor.UnknownFieldError](err); !unknown {
		return p, err
	}
	p, err = decode(lenientDecoder, encoded)
	if err != nil {
		return p, err
	}
	return p, intent.ErrNewer
}

func decode(decoder cbor.DecMode, encoded []byte) (intent.Progress, error) {
	var s progress
	if err := decoder.Unmarshal(encoded, &s); err != nil {
		return loadProgress(&s), fmt.Errorf("decoding an intent: %w", err)
	}
	return loadProgress(&s), nil
}
