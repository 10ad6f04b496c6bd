package receipts

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash"

	"golang.org/x/mod/sumdb/tlog"
)

// The values of BatchTerms.Order and of BatchTerms.OnFailure.
const (
	OrderParallel = "parallel"
	OrderSequence = "sequence"
	OnFailureStop = "stop"
	OnFailureUndo = "undo"
)

// BatchTerms are the Terms of a batch's first receipt.
type BatchTerms struct {
	Order     string `json:"order"`
	OnFailure string `json:"on_failure"`
	Size      int    `json:"size"`
	// Totals adds up the members' amounts, by unit.
	Totals map[string]int64 `json:"totals,omitempty"`
	// Teams is set only if the members are of several teams. The root's part is under the empty name.
	Teams map[string]BatchPart `json:"teams,omitempty"`
}

// BatchPart adds up the members of one team, which is all that each of them is told of its batch.
type BatchPart struct {
	Size   int              `json:"size"`
	Totals map[string]int64 `json:"totals,omitempty"`
}

// Member is an intent's place in its batch, and what its policy was told of its team's part of that batch.
type Member struct {
	// Index counts from 0, among the members of all teams.
	Index  int              `json:"index"`
	Size   int              `json:"size"`
	Totals map[string]int64 `json:"totals,omitempty"`
}

// BatchDigest works out a batch's digest, one member at a time.
type BatchDigest struct{ hash hash.Hash }

// NewBatchDigest stands before the first member.
func NewBatchDigest(terms BatchTerms) BatchDigest {
	d := BatchDigest{sha256.New()}
	d.hash.Write(framed("remit batch", terms.Order, terms.OnFailure))
	return d
}

// Add takes in the next member's digest.
func (d BatchDigest) Add(digest string) { d.hash.Write(framed(digest)) }

func (d BatchDigest) String() string { return hex.EncodeToString(d.hash.Sum(nil)) }

// framed precedes each part with its length, so that moving a boundary changes the bytes.
func framed(parts ...string) (message []byte) {
	for _, part := range parts {
		message = binary.BigEndian.AppendUint64(message, uint64(len(part)))
		message = append(message, part...)
	}
	return message
}

// Among proves that an intent is one of the members that a single signature approves. Those are the leaves
// of a Merkle tree, so that each approval verifies without the others.
type Among struct {
	Batch string    `json:"batch"`
	Root  tlog.Hash `json:"root"`
	// Size counts the leaves, and Index is this intent's among them.
	Size  int64            `json:"size"`
	Index int64            `json:"index"`
	Path  tlog.RecordProof `json:"path,omitempty"`
}

func (a Approved) leaf() []byte { return framed(a.Intent, a.Digest) }

// signed is what stands in the challenge for all the leaves.
func (a *Among) signed() Approved {
	return Approved{Intent: a.Batch, Digest: hex.EncodeToString(a.Root[:])}
}

func (a *Among) check(approved Approved) error {
	if tlog.CheckRecord(a.Path, a.Size, a.Root, a.Index, tlog.RecordHash(approved.leaf())) != nil {
		return errors.New("the intent is not among the members that it signs")
	}
	return nil
}

// ApprovedSet is the members of a batch that one signature approves, in their order.
type ApprovedSet struct {
	batch  string
	size   int64
	hashes storedHashes
}

type storedHashes []tlog.Hash

func (s storedHashes) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		hashes[i] = s[index]
	}
	return hashes, nil
}

// NewApprovedSet needs at least one member.
func NewApprovedSet(batch string, members []Approved) *ApprovedSet {
	s := &ApprovedSet{batch: batch}
	for _, member := range members {
		more, _ := tlog.StoredHashes(s.size, member.leaf(), s.hashes) // reading them never fails
		s.hashes = append(s.hashes, more...)
		s.size++
	}
	return s
}

// Challenge is what an approver signs to approve all of the set.
func (s *ApprovedSet) Challenge(installation, approver string) []byte {
	return Challenge(installation, approver, s.Prove(0).signed())
}

// Prove gives the proof for the member at an index of the set.
func (s *ApprovedSet) Prove(index int) *Among {
	root, _ := tlog.TreeHash(s.size, s.hashes) // reading them never fails
	path, _ := tlog.ProveRecord(s.size, int64(index), s.hashes)
	return &Among{Batch: s.batch, Root: root, Size: s.size, Index: int64(index), Path: path}
}
