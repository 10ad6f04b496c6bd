package receipts

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"
)

// maxLine leaves room for the largest bundle.
const maxLine = 32 << 20

// Verifier checks exports. It needs no server, database or network.
type Verifier struct {
	Keys Keys
	// Kept is a checkpoint from an earlier day, which the log must extend. It may be nil.
	Kept *Checkpoint
	// Each, unless nil, sees each receipt once it is proved to be in the log and to follow its chain.
	// Its error becomes that receipt's Failure.
	Each func(*Entry) error
}

// Entry is one receipt of an export. Its byte slices are good only during the call of Each.
type Entry struct {
	Receipt
	Position int64
	// Body is what was hashed. Beside is the detail, unless there is none or it was erased.
	Body, Beside []byte
	// Files are those of the bundle that the receipt applies, if it applies one.
	Files map[string][]byte
}

// Report says what an export has proved.
type Report struct {
	Checkpoint Checkpoint
	// Complete says that the export holds every receipt under the checkpoint.
	Complete bool
	// No receipt is missing from position From up to To. Their times run from Earliest to Latest.
	From, To         int64
	Earliest, Latest time.Time
	// Intent is set if the export is about one intent.
	Intent string
	// Erased counts the receipts whose details were erased, with a receipt that says so.
	Receipts, Erased int64
}

// Failure is the first thing that is wrong with an export.
type Failure struct {
	// Line counts from 1.
	Line int64
	// Position is that of the bad or missing receipt, or -1 if the fault is in no receipt.
	Position int64
	Err      error
}

func (f *Failure) Error() string {
	if f.Position < 0 {
		return fmt.Sprintf("line %d: %v", f.Line, f.Err)
	}
	return fmt.Sprintf("line %d, receipt %d: %v", f.Line, f.Position, f.Err)
}

func (f *Failure) Unwrap() error { return f.Err }

// verification is the state of one call of Verify.
type verification struct {
	Verifier
	report Report
	tree   treeCheck
	chains chainCheck

	line int64
	// next is the least position that may come, and files a bundle that waits for its receipt.
	next                    int64
	files                   map[string][]byte
	begun, ended, sawIntent bool
}

// Verify reads an export to its end. If anything is wrong with it, the error is a *Failure.
func (v Verifier) Verify(export io.Reader) (Report, error) {
	run := &verification{Verifier: v}
	lines := bufio.NewScanner(export)
	lines.Buffer(make([]byte, 1<<20), maxLine)
	for lines.Scan() {
		text := lines.Bytes()
		run.line++
		if run.line == 1 {
			text = bytes.TrimPrefix(text, []byte(byteOrderMark))
		}
		if err := run.read(text); err != nil && lines.Err() == nil {
			return Report{}, run.failure(-1, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return Report{}, &Failure{Line: run.line + 1, Position: -1, Err: fmt.Errorf("it is longer than %d MiB, so this is no export", maxLine>>20)}
	case err != nil:
		return Report{}, fmt.Errorf("reading the export: %w", err)
	case !run.begun:
		return Report{}, &Failure{Line: 1, Position: -1, Err: errors.New("the file is empty")}
	case !run.ended:
		return Report{}, run.failure(run.firstMissing(run.report.To), errors.New("the file stops before its last line; it was cut short"))
	}
	return run.report, nil
}

func (v *verification) failure(position int64, err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	return &Failure{Line: v.line, Position: position, Err: err}
}

func (v *verification) read(text []byte) error {
	switch {
	case len(text) == 0:
		return nil
	case v.ended:
		return errors.New("it comes after the export's last line")
	case v.begun && bytes.HasPrefix(text, []byte(beforePosition)):
		return v.receipt(text)
	}
	l, err := parseLine(text)
	switch {
	case !v.begun && l.Export == nil:
		return errors.New("it is not the first line of an export; give the file as `remit export` wrote it, not compressed, reformatted or in UTF-16")
	case err != nil:
		return err
	case !v.begun:
		return v.begin(l.Export)
	case l.Export != nil || v.files != nil:
		return errors.New("it is out of place")
	case l.Bundle != nil:
		v.files = l.Bundle
		return nil
	case l.Proof != nil:
		if err := v.noGapBefore(l.Proof.From); err != nil {
			return err
		}
		return v.tree.accept(l.Proof)
	case l.Later != nil:
		return v.extend(l.Later)
	}
	return v.end(l.End)
}

func (v *verification) begin(h *Header) error {
	if h.Version != Version {
		return fmt.Errorf("the export has format %d and this program knows format %d", h.Version, Version)
	}
	head, err := v.Keys.Open(h.Checkpoint)
	if err != nil {
		return fmt.Errorf("the export's checkpoint: %w", err)
	}
	if h.From < 0 || h.From > h.To || h.To > head.Size {
		return fmt.Errorf("it claims positions %d up to %d of a log of %d", h.From, h.To, head.Size)
	}
	v.begun = true
	v.report = Report{Checkpoint: head, Complete: h.From == 0 && h.To == head.Size, From: h.From, To: h.To, Intent: h.Intent}
	return v.tree.begin(head, h.Earlier, v.Kept, v.report.Complete)
}

// firstMissing is the first promised position before this one that has not come, or -1.
func (v *verification) firstMissing(position int64) int64 {
	if first := max(v.next, v.report.From); first < min(position, v.report.To) {
		return first
	}
	return -1
}

func (v *verification) noGapBefore(position int64) error {
	if owed := v.firstMissing(position); owed >= 0 {
		return v.failure(owed, errors.New("it is missing, or out of order"))
	}
	return nil
}

func (v *verification) receipt(text []byte) error {
	e, err := splitReceipt(text)
	if err != nil {
		return v.failure(v.firstMissing(v.next+1), err)
	}
	if err := v.noGapBefore(e.Position); err != nil {
		return err
	}
	if err := v.admit(&e); err != nil {
		return v.failure(e.Position, err)
	}
	v.next = e.Position + 1
	v.report.Receipts++
	v.sawIntent = v.sawIntent || e.Chain == v.report.Intent
	if r := &v.report; e.Position >= r.From && e.Position < r.To {
		if r.Earliest.IsZero() || e.Time.Before(r.Earliest) {
			r.Earliest = e.Time
		}
		if e.Time.After(r.Latest) {
			r.Latest = e.Time
		}
	}
	return nil
}

func (v *verification) admit(e *Entry) (err error) {
	if e.Position < v.next {
		return errors.New("it is repeated, or out of order")
	}
	if err := v.tree.holds(e.Position, e.Body); err != nil {
		return err
	}
	e.Receipt, err = Parse(e.Body)
	if err != nil {
		return err
	}
	e.Files = v.files
	v.files = nil
	if applies := e.Kind == KindAuthority && e.Outcome == OutcomeBundleApplied; applies != (e.Files != nil) || applies && BundleDigest(e.Files) != e.Subject {
		return errors.New("the bundle on the line before it is missing, altered, or not its own")
	}
	err = v.chains.follow(e, v.line)
	if err == nil && v.Each != nil {
		err = v.Each(e)
	}
	if err != nil {
		return fmt.Errorf("%s %s in chain %s: %w", e.Kind, e.Outcome, e.Chain, err)
	}
	return nil
}

func (v *verification) extend(l *Later) error {
	head, err := v.Keys.Open(l.Checkpoint)
	if err != nil {
		return fmt.Errorf("the later checkpoint: %w", err)
	}
	return v.tree.extend(head, l.Path)
}

func (v *verification) end(e *End) (err error) {
	if err := v.noGapBefore(v.report.To); err != nil {
		return err
	}
	switch {
	case e.Receipts != v.report.Receipts || v.tree.unused:
		return fmt.Errorf("the export should have %d receipts, each after its proof, and has %d", e.Receipts, v.report.Receipts)
	case v.report.Intent != "" && !v.sawIntent:
		return fmt.Errorf("the export has no receipt of intent %.64q, which it claims to be about", v.report.Intent)
	}
	v.ended = true
	v.report.Erased = v.chains.erased
	return v.chains.end()
}
