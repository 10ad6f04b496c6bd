package receipts

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/mod/sumdb/tlog"
)

// Line is a line of an export that is not a receipt. Exactly one field is set.
type Line struct {
	Export *Header `json:"export,omitempty"`
	Proof  *Proof  `json:"proof,omitempty"`
	// Bundle holds the files of the bundle that the next receipt applies.
	Bundle map[string][]byte `json:"bundle,omitempty"`
	Later  *Later            `json:"later,omitempty"`
	End    *End              `json:"end,omitempty"`
}

// Header is the first line. Only its checkpoint is signed; the rest are claims that Verify checks.
type Header struct {
	Version    int    `json:"v"`
	Checkpoint string `json:"checkpoint"`
	// The export holds every receipt with a position from From up to To, and perhaps others.
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Intent is set if the export is about one intent.
	Intent  string   `json:"intent,omitempty"`
	Earlier *Earlier `json:"earlier,omitempty"`
	// More may be nil. In the file, its keys stand beside the others.
	*More
}

// More is the keys of a header that hold lists.
type More struct {
	// Intents holds the others if the export is about several, and AlsoEarlier the other earlier trees.
	Intents     []string  `json:"intents,omitempty"`
	AlsoEarlier []Earlier `json:"also_earlier,omitempty"`
	// Withheld lists what the export leaves out on purpose.
	Withheld []Part `json:"withheld,omitempty"`
}

// Part is something that an export can withhold. The hashes that stand for it remain.
type Part string

// The parts.
const (
	// PartNotes is the details of the authority chain.
	PartNotes Part = "notes"
	// PartDetails is all details.
	PartDetails Part = "details"
	// PartAuthority is the authority chain, with its bundles.
	PartAuthority Part = "authority"
)

// Parts lists what an export can withhold.
func Parts() []Part { return []Part{PartNotes, PartDetails, PartAuthority} }

// WithholdsDetails reports whether an export that withholds these parts leaves out a chain's details.
func WithholdsDetails(withheld []Part, chain string) bool {
	return slices.Contains(withheld, PartDetails) || (chain == AuthorityChain && slices.Contains(withheld, PartNotes))
}

// Earlier proves that the log begins with a smaller tree.
type Earlier struct {
	Size int64       `json:"size"`
	Root tlog.Hash   `json:"root"`
	Path []tlog.Hash `json:"path"`
}

// Proof ties the hashes of the next receipts to the checkpoint. It has one leaf, or those of a whole tile.
type Proof struct {
	From   int64       `json:"from"`
	Leaves []tlog.Hash `json:"leaves"`
	Path   []tlog.Hash `json:"path"`
}

// Later is a checkpoint that extends the header's. It covers the erasures that overtook the export.
type Later struct {
	Checkpoint string      `json:"checkpoint"`
	Path       []tlog.Hash `json:"path"`
}

// End is the last line.
type End struct {
	Receipts int64 `json:"receipts"`
}

// Append adds the line to an export.
func (l Line) Append(export []byte) []byte {
	encoded, _ := json.Marshal(l) // it holds strings, numbers and hashes
	return append(append(export, encoded...), '\n')
}

// parseLine accepts only the bytes that Append gives, so no other reader can see anything else in them.
func parseLine(text []byte) (Line, error) {
	var l Line
	if json.Unmarshal(text, &l) != nil || !bytes.Equal(bytes.TrimSuffix(l.Append(nil), []byte("\n")), text) {
		return Line{}, errLayout
	}
	fields := []bool{l.Export != nil, l.Proof != nil, l.Bundle != nil, l.Later != nil, l.End != nil}
	if first := slices.Index(fields, true); first < 0 || slices.Contains(fields[first+1:], true) {
		return Line{}, errLayout
	}
	return l, nil
}

var errLayout = errors.New("it is not a line as `remit export` writes them: the file was cut short, changed, or reformatted by another program")

// A receipt's line is laid out by hand, because its parts must keep their very bytes.
const (
	beforePosition = `{"position":`
	beforeBody     = `,"receipt":`
	beforeDetail   = `,"detail":`
)

// AppendReceipt adds a receipt's line to an export. The detail may be nil.
func AppendReceipt(export []byte, position int64, body, detail []byte) []byte {
	export = strconv.AppendInt(append(export, beforePosition...), position, 10)
	export = append(append(export, beforeBody...), body...)
	if detail != nil {
		export = append(append(export, beforeDetail...), detail...)
	}
	return append(export, "}\n"...)
}

// splitReceipt undoes AppendReceipt, for a line that starts with beforePosition.
func splitReceipt(text []byte) (e Entry, err error) {
	digits, rest, _ := bytes.Cut(text[len(beforePosition):], []byte(beforeBody))
	rest, closed := bytes.CutSuffix(rest, []byte("}"))
	e.Position, err = strconv.ParseInt(string(digits), 10, 64)
	if err != nil || !closed || e.Position < 0 || string(digits) != strconv.FormatInt(e.Position, 10) {
		return Entry{}, errLayout
	}
	e.Body = rest
	if i := bytes.Index(rest, []byte("}"+beforeDetail+"{")); i >= 0 {
		e.Body = rest[:i+1]
		e.Beside = rest[i+1+len(beforeDetail):]
	}
	return e, nil
}

// BundleDigest names a bundle by its files.
func BundleDigest(files map[string][]byte) string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for _, part := range [][]byte{[]byte(name), files[name]} {
			hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
			hash.Write(part)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}
