package stored

import (
	"errors"
	"fmt"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// batchProgress mirrors the fields of batch.Batch that have no column of their own.
type batchProgress struct {
	Order             string               `cbor:"1,keyasint"`
	OnFailure         string               `cbor:"2,keyasint"`
	Size              int                  `cbor:"3,keyasint"`
	Totals            map[string]int64     `cbor:"4,keyasint,omitempty"`
	Digest            string               `cbor:"5,keyasint"`
	Asked             string               `cbor:"6,keyasint,omitempty"`
	Units             map[string]int       `cbor:"7,keyasint,omitempty"`
	Proposer          actor                `cbor:"8,keyasint"`
	Executor          *actor               `cbor:"9,keyasint,omitempty"`
	Parties           []string             `cbor:"10,keyasint"`
	Reasons           []reason             `cbor:"11,keyasint,omitempty"`
	Resting           bool                 `cbor:"12,keyasint,omitempty"`
	Admitted          int                  `cbor:"13,keyasint,omitempty"`
	Stop              *reason              `cbor:"14,keyasint,omitempty"`
	Paused            bool                 `cbor:"15,keyasint,omitempty"`
	LeaveStanding     bool                 `cbor:"16,keyasint,omitempty"`
	ToUndo            int                  `cbor:"17,keyasint,omitempty"`
	UndoBy            time.Time            `cbor:"18,keyasint,omitzero"`
	Undone            int                  `cbor:"19,keyasint,omitempty"`
	Counts            map[intent.State]int `cbor:"20,keyasint,omitempty"`
	UpdatedAt         time.Time            `cbor:"21,keyasint"`
	ReceiptCount      int64                `cbor:"22,keyasint"`
	LastReceiptHash   string               `cbor:"23,keyasint"`
	ReceiptsAtErasure int64                `cbor:"24,keyasint,omitempty"`
	ContentHash       string               `cbor:"25,keyasint"`
	Teams             map[string]batchPart `cbor:"26,keyasint,omitempty"`
}

type batchPart struct {
	Size   int              `cbor:"1,keyasint"`
	Totals map[string]int64 `cbor:"2,keyasint,omitempty"`
}

// EncodeBatch gives the bytes that the ledger stores for b.
func EncodeBatch(b *batch.Batch) ([]byte, error) {
	s := batchProgress{
		Order: b.Order, OnFailure: b.OnFailure, Size: b.Size, Totals: b.Totals, Digest: b.Digest, ContentHash: b.ContentHash, Asked: b.Asked, Units: b.Units,
		Proposer: storeActor(b.Proposer), Parties: b.Parties, Teams: eachValue(b.Teams, func(p receipts.BatchPart) batchPart { return batchPart(p) }),
		Reasons: each(b.Reasons, storeReason), Resting: b.Resting, Admitted: b.Admitted, Stop: (*reason)(b.Stop),
		Paused: b.Paused, LeaveStanding: b.LeaveStanding, ToUndo: b.ToUndo, UndoBy: b.UndoBy, Undone: b.Undone, Counts: b.Counts,
		UpdatedAt: b.UpdatedAt, ReceiptCount: b.ReceiptCount, LastReceiptHash: b.LastReceiptHash, ReceiptsAtErasure: b.ReceiptsAtErasure,
	}
	if b.Executor != nil {
		s.Executor = new(storeActor(*b.Executor))
	}
	return encoder.Marshal(&s)
}

// DecodeBatch reads what EncodeBatch gave. The error is intent.ErrNewer for a key that this release does not know.
func DecodeBatch(encoded []byte) (batch.Batch, error) {
	var s batchProgress
	err := strictDecoder.Unmarshal(encoded, &s)
	if _, unknown := errors.AsType[*cbor.UnknownFieldError](err); unknown {
		return batch.Batch{}, intent.ErrNewer
	} else if err != nil {
		return batch.Batch{}, fmt.Errorf("decoding a batch: %w", err)
	}
	teams := eachValue(s.Teams, func(p batchPart) receipts.BatchPart { return receipts.BatchPart(p) })
	b := batch.Batch{
		BatchTerms: receipts.BatchTerms{Order: s.Order, OnFailure: s.OnFailure, Size: s.Size, Totals: s.Totals, Teams: teams},
		Digest:     s.Digest, ContentHash: s.ContentHash, Asked: s.Asked, Units: s.Units, Proposer: loadActor(s.Proposer), Parties: s.Parties,
		Reasons: each(s.Reasons, loadReason), Resting: s.Resting, Admitted: s.Admitted, Stop: (*intent.Reason)(s.Stop),
		Paused: s.Paused, LeaveStanding: s.LeaveStanding, ToUndo: s.ToUndo, UndoBy: s.UndoBy, Undone: s.Undone, Counts: s.Counts,
		UpdatedAt: s.UpdatedAt, ReceiptCount: s.ReceiptCount, LastReceiptHash: s.LastReceiptHash, ReceiptsAtErasure: s.ReceiptsAtErasure,
	}
	if s.Executor != nil {
		b.Executor = new(loadActor(*s.Executor))
	}
	return b, nil
}
