package receipts

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"
)

// maxLine leaves room for the largest bundle.
const maxLine = 32 << 20

// Verifier checks exports. It needs no server, database or network.
type Verifier struct {
	Keys Keys
	// Kept is a checkpoint from an earlier day, which the log must extend. It may be nil. The log must
	// extend those of AlsoKept too.
	Kept     *Checkpoint
	AlsoKept []Checkpoint
	// Witnesses must each have cosigned the export's checkpoints.
	Witnesses []Witness
	// Began, unless nil, is told what the export claims to be, before Each sees any receipt. Without it,
	// an export that withholds anything is refused, since nobody would learn of that.
	Began func(Opening)
	// Each, unless nil, sees each receipt once it is proved to be in the log and to follow its chain.
	// Its error becomes that receipt's Failure.
	Each func(*Entry) error
	// Found, unless nil, is told of each receipt that is wrong or missing, and Verify goes on. It then
	// fails only for a fault of the file itself, such as a bad signature or proof.
	Found func(*Failure)
}

// Entry is one receipt of an export. Its byte slices are good only during the call of Each.
type Entry struct {
	Receipt
	Position int64
	// Body is what was hashed. Beside is the detail, unless there is none or it was erased.
	Body, Beside []byte
	// Files are those of the bundle that the receipt applies, if it applies one.
	Files map[string][]byte
	// AfterGap says that it does not follow from the last receipt that Each saw of its chain. Found has been told.
	AfterGap bool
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

// Opening is what an export's first line has shown, or claims.
type Opening struct {
	// Report has counted nothing yet.
	Report
	// Withheld lists what the export says that it leaves out on purpose.
	Withheld []Part
	// Cosigned says when each of the Verifier's witnesses cosigned the checkpoint.
	Cosigned []time.Time
}

// Failure is one thing that is wrong with an export.
type Failure struct {
	// Line counts from 1.
	Line int64
	// Position is that of the bad or missing receipt, or -1 if the fault is in no receipt.
	Position int64
	// Following is how many receipts straight after it are missing too.
	Following int64
	Err       error
}

// Positions names the receipts, as in "8" or "120-4688".
func (f *Failure) Positions() string {
	if f.Following > 0 {
		return fmt.Sprintf("%d-%d", f.Position, f.Position+f.Following)
	}
	return strconv.FormatInt(f.Position, 10)
}

func (f *Failure) Error() string {
	if f.Position < 0 {
		return fmt.Sprintf("line %d: %v", f.Line, f.Err)
	}
	return fmt.Sprintf("line %d, receipt %s: %v", f.Line, f.Positions(), f.Err)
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
	next         int64
	files        map[string][]byte
	begun, ended bool
	// awaited holds the intents that the export claims to be about, until it has shown them.
	awaited map[string]bool
}

// Verify reads an export to its end. If anything is wrong with it, the error is a *Failure.
func (v Verifier) Verify(export io.Reader) (Report, error) {
	run := &verification{Verifier: v, awaited: map[string]bool{}}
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

// fault deals with something that is wrong with a receipt. It returns nil if the verification goes on.
func (v *verification) fault(f *Failure) error {
	if v.Found == nil {
		return f
	}
	v.Found(f)
	return nil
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
		return v.proof(l.Proof)
	case l.Later != nil:
		return v.extend(l.Later)
	}
	return v.end(l.End)
}

func (v *verification) begin(h *Header) error {
	if h.Version != Version {
		return fmt.Errorf("the export has format %d and this program knows format %d", h.Version, Version)
	}
	head, cosigned, err := v.open(h.Checkpoint)
	if err != nil {
		return fmt.Errorf("the export's checkpoint: %w", err)
	}
	h.More = cmp.Or(h.More, &More{})
	switch {
	case len(h.Withheld) > 0 && v.Began == nil:
		return fmt.Errorf("it withholds %.64q, and this program does not allow for that", h.Withheld)
	case h.From < 0 || h.From > h.To || h.To > head.Size:
		return fmt.Errorf("it claims positions %d up to %d of a log of %d", h.From, h.To, head.Size)
	case slices.ContainsFunc(h.Withheld, func(part Part) bool { return !slices.Contains(Parts(), part) }):
		return fmt.Errorf("it withholds %.64q, and this program knows only %q", h.Withheld, Parts())
	case h.From < h.To && slices.Contains(h.Withheld, PartAuthority):
		return errors.New("it claims a stretch of the log, and also to withhold the authority chain")
	}
	v.begun = true
	v.report = Report{Checkpoint: head, Complete: h.From == 0 && h.To == head.Size, From: h.From, To: h.To, Intent: h.Intent}
	v.chains = newChainCheck(h.Withheld)
	for _, id := range append(h.Intents, h.Intent) {
		v.awaited[id] = true
	}
	delete(v.awaited, "")
	if v.Began != nil {
		v.Began(Opening{Report: v.report, Withheld: h.Withheld, Cosigned: cosigned})
	}
	return v.tree.begin(head, withFirst(h.Earlier, h.AlsoEarlier), withFirst(v.Kept, v.AlsoKept), v.report.Complete)
}

func withFirst[T any](first *T, rest []T) []T {
	if first == nil {
		return rest
	}
	return append([]T{*first}, rest...)
}

// open reads a checkpoint that a trusted key has signed and every witness has cosigned.
func (v *verification) open(signed string) (head Checkpoint, cosigned []time.Time, err error) {
	head, err = v.Keys.Open(signed)
	if err != nil {
		return head, nil, err
	}
	for _, witness := range v.Witnesses {
		at, err := witness.Cosigned(signed)
		if err != nil {
			return head, nil, fmt.Errorf("%w: the witness was away or refused this log when it was exported, or the bundle does not name it", err)
		}
		cosigned = append(cosigned, at.UTC())
	}
	return head, cosigned, nil
}

func (v *verification) proof(p *Proof) error {
	// A verification that goes on reports a gap once, when it meets the receipt that ends it.
	if v.Found == nil {
		if err := v.noGapBefore(p.From); err != nil {
			return err
		}
	}
	return v.tree.accept(p)
}

// firstMissing is the first promised position before this one that has not come, or -1.
func (v *verification) firstMissing(position int64) int64 {
	if first := max(v.next, v.report.From); first < min(position, v.report.To) {
		return first
	}
	return -1
}

func (v *verification) noGapBefore(position int64) error {
	owed := v.firstMissing(position)
	if owed < 0 {
		return nil
	}
	f := &Failure{Line: v.line, Position: owed, Err: errors.New("it is missing, or out of order")}
	f.Following = min(position, v.report.To) - owed - 1
	if f.Following > 0 {
		f.Err = fmt.Errorf("these %d are missing, or out of order", f.Following+1)
	}
	return v.fault(f)
}

func (v *verification) receipt(text []byte) error {
	e, err := splitReceipt(text)
	if err != nil {
		return v.failure(v.firstMissing(v.next+1), err)
	}
	if err := v.noGapBefore(e.Position); err != nil {
		return err
	}
	if e.Position < v.next {
		return v.failure(e.Position, errors.New("it is repeated, or out of order"))
	}
	if !v.tree.covers(e.Position) {
		return v.failure(e.Position, errors.New("no proof covers it, so it is not in the log"))
	}
	v.next = e.Position + 1
	v.report.Receipts++
	e.Files = v.files
	v.files = nil
	if err := v.tree.holds(e.Position, e.Body); err != nil {
		return v.fault(v.failure(e.Position, err))
	}
	e.Receipt, err = Parse(e.Body)
	if err != nil {
		return v.failure(e.Position, err)
	}
	v.note(&e)
	return v.admit(&e)
}

// note adds a receipt that is in the log to the report.
func (v *verification) note(e *Entry) {
	delete(v.awaited, e.Chain)
	if r := &v.report; e.Position >= r.From && e.Position < r.To {
		if r.Earliest.IsZero() || e.Time.Before(r.Earliest) {
			r.Earliest = e.Time
		}
		if e.Time.After(r.Latest) {
			r.Latest = e.Time
		}
	}
}

// admit checks a receipt that is in the log against what lies beside and before it, and hands it to Each.
func (v *verification) admit(e *Entry) error {
	checks := []func(*Entry) error{checkBundle, v.chains.follow, func(e *Entry) error { return v.chains.checkDetail(e, v.line) }}
	if v.Each != nil {
		checks = append(checks, v.Each)
	}
	for _, check := range checks {
		err := check(e)
		if err == nil {
			continue
		}
		if err := v.fault(v.failure(e.Position, fmt.Errorf("%s %s in chain %s: %w", e.Kind, e.Outcome, e.Chain, err))); err != nil {
			return err
		}
	}
	return nil
}

func checkBundle(e *Entry) error {
	applies := e.Kind == KindAuthority && e.Outcome == OutcomeBundleApplied
	if applies != (e.Files != nil) || applies && BundleDigest(e.Files) != e.Subject {
		e.Files = nil
		return errors.New("the bundle on the line before it is missing, altered, or not its own")
	}
	return nil
}

func (v *verification) extend(l *Later) error {
	head, _, err := v.open(l.Checkpoint)
	if err != nil {
		return fmt.Errorf("the later checkpoint: %w", err)
	}
	return v.tree.extend(head, l.Path)
}

func (v *verification) end(e *End) error {
	if err := v.noGapBefore(v.report.To); err != nil {
		return err
	}
	switch {
	case e.Receipts != v.report.Receipts || v.tree.unused:
		return fmt.Errorf("the export should have %d receipts, each after its proof, and has %d", e.Receipts, v.report.Receipts)
	case len(v.awaited) > 0:
		return fmt.Errorf("the export has no receipt of intent %.64q, which it claims to be about", slices.Min(slices.Collect(maps.Keys(v.awaited))))
	case len(v.tree.kept) > 0:
		return errNoProofOfKept
	}
	v.ended = true
	v.report.Erased = v.chains.erased
	for _, f := range v.chains.lostDetails() {
		if err := v.fault(f); err != nil {
			return err
		}
	}
	return nil
}
