package intent

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"
	quickjson "github.com/segmentio/encoding/json"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// stored is Progress as CBOR with numbered fields, and its hashes as bytes. It is half the size of JSON,
// and an action writes it twice.
type stored struct {
	*Progress
	Hashes [3][]byte `cbor:"0,keyasint"`
	// Mostly the proposer executes, and is not stored again.
	ProposerExecutes bool             `cbor:"-1,keyasint,omitempty"`
	OtherExecutor    *authority.Actor `cbor:"2,keyasint,omitempty"`
}

func (p *Progress) hashes() [3]*string { return [3]*string{&p.Digest, &p.Bundle, &p.LastReceiptHash} }

// The options are fixed and valid, so there is no error. A reason may quote text that is not UTF-8.
var (
	storing, _    = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()
	loading, _    = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()
	loadingAll, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, ExtraReturnErrors: cbor.ExtraDecErrorUnknownField}.DecMode()
)

// Encode gives the form in which the ledger stores p.
func (p *Progress) Encode() (encoded []byte, err error) {
	s := stored{Progress: p, ProposerExecutes: p.Executor != nil && *p.Executor == p.Proposer}
	if !s.ProposerExecutes {
		s.OtherExecutor = p.Executor
	}
	for i, hash := range p.hashes() {
		if s.Hashes[i], err = hex.DecodeString(*hash); err != nil {
			return nil, fmt.Errorf("encoding an intent: %w", err)
		}
	}
	return storing.Marshal(&s)
}

// ErrNewer says that an intent has fields which this program would lose if it wrote the intent back.
var ErrNewer = errors.New("a newer remit has written it")

// Decode fills an empty p from what Encode gave. With ErrNewer it has filled in the fields that it knows.
func (p *Progress) Decode(encoded []byte) error {
	err := p.decode(loadingAll, encoded)
	if _, unknown := errors.AsType[*cbor.UnknownFieldError](err); unknown {
		*p = Progress{}
		return cmp.Or(p.decode(loading, encoded), ErrNewer)
	}
	return err
}

func (p *Progress) decode(mode cbor.DecMode, encoded []byte) error {
	s := stored{Progress: p}
	if err := mode.Unmarshal(encoded, &s); err != nil {
		return fmt.Errorf("decoding an intent: %w", err)
	}
	for i, hash := range p.hashes() {
		*hash = hex.EncodeToString(s.Hashes[i])
	}
	if p.Executor = s.OtherExecutor; s.ProposerExecutes {
		p.Executor = new(p.Proposer)
	}
	return nil
}

// MarkUnreadable notes why the intent's row could not be read whole, and keeps what can still be shown.
func (in *Intent) MarkUnreadable(cause error) {
	in.Unreadable = fmt.Errorf("intent %s cannot be changed: %w", in.ID, cause)
	if !errors.Is(cause, ErrNewer) {
		why := Because(RowDamaged, "its row in the database is damaged, so Remit does nothing more with it; an operator must put the row back from a backup")
		in.Progress = Progress{Digest: receipts.Hash(in.Content), Reasons: []Reason{why}}
	}
}

// Encode gives the data of a receipt's detail.
func (n *Notes) Encode() ([]byte, error) { return quickjson.Marshal(n) }

// EncodeReceipt gives the bytes that encoding/json would, in a third of the time.
func EncodeReceipt(r *receipts.Receipt) ([]byte, error) { return quickjson.Marshal(r) }

// ParseReceipt is a quicker receipts.Parse, for bytes that a replica wrote. r's strings share body's memory.
func ParseReceipt(body []byte, r *receipts.Receipt) error {
	*r = receipts.Receipt{}
	if _, err := quickjson.Parse(body, r, quickjson.DontCopyString); err != nil || r.Version != receipts.Version {
		return errors.New("a stored receipt is not in a format that this program knows")
	}
	return nil
}
