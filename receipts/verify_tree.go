package receipts

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// treeCheck ties receipts to the checkpoint, and the checkpoint to those that the auditor kept.
type treeCheck struct {
	head Checkpoint
	// proof is the latest, and unused says that no receipt has followed it yet.
	proof  Proof
	unused bool
	// kept holds the auditor's checkpoints, smallest first, until the export has passed all their leaves.
	// Meanwhile tiles gathers the roots of whole tiles, from which their roots are worked out.
	kept  []Checkpoint
	tiles []tlog.Hash
}

var errNoProofOfKept = errors.New("a part of the log cannot be compared with this kept checkpoint; give the same --checkpoint to `remit export`, or export the whole log")

func (t *treeCheck) begin(head Checkpoint, earlier []Earlier, kept []Checkpoint, complete bool) error {
	t.head = head
	roots := map[int64]tlog.Hash{head.Size: head.Root}
	for _, e := range earlier {
		if tlog.CheckTree(e.Path, head.Size, head.Root, e.Size, e.Root) != nil {
			return errors.New("its proof of an earlier tree does not lead to the checkpoint")
		}
		roots[e.Size] = e.Root
	}
	for _, k := range slices.SortedFunc(slices.Values(kept), func(a, b Checkpoint) int { return cmp.Compare(a.Size, b.Size) }) {
		if err := t.keep(&k, roots, complete); err != nil {
			return err
		}
	}
	return nil
}

// keep compares a kept checkpoint with the root of its size, or notes that the leaves must give that.
func (t *treeCheck) keep(kept *Checkpoint, roots map[int64]tlog.Hash, complete bool) error {
	head := t.head
	root, known := roots[kept.Size]
	switch {
	case kept.Installation() != head.Installation():
		return fmt.Errorf("the kept checkpoint is of %s, another installation than %s", kept.Origin, head.Origin)
	case kept.Origin > head.Origin:
		return fmt.Errorf("the kept checkpoint is of %s, which came after %s: the export is from before a restore; export again", kept.Origin, head.Origin)
	case kept.Size > head.Size && kept.Origin == head.Origin:
		return fmt.Errorf("the kept checkpoint covers %d receipts and the export's only %d: the log has lost its end, unless the export is the older of the two", kept.Size, head.Size)
	case kept.Size > head.Size:
		return t.diverges(kept)
	case kept.Size == 0:
		return nil
	case known:
		return t.compare(kept, root)
	case !complete:
		return errNoProofOfKept
	}
	t.kept = append(t.kept, *kept)
	return nil
}

func (t *treeCheck) compare(kept *Checkpoint, root tlog.Hash) error {
	if root != kept.Root {
		return t.diverges(kept)
	}
	return nil
}

func (t *treeCheck) diverges(kept *Checkpoint) error {
	if kept.Origin == t.head.Origin {
		return fmt.Errorf("the log does not begin with the %d receipts of the kept checkpoint: its history was rewritten; keep both files, since their signatures prove it", kept.Size)
	}
	return fmt.Errorf("the log was restored from a backup and goes on as %s; it has lost some of the %d receipts that the kept checkpoint of %s covers, "+
		"which only an earlier export still holds; once the restore is explained to you, keep a new checkpoint", t.head.Origin, kept.Size, kept.Origin)
}

// accept checks a proof. The roots of tiles form an RFC 6962 tree of their own, with the same root.
func (t *treeCheck) accept(p *Proof) error {
	n := int64(len(p.Leaves))
	size := t.head.Size
	if t.unused || n == 0 || p.From < t.proof.From+int64(len(t.proof.Leaves)) || p.From >= size {
		return errors.New("this proof is out of place")
	}
	width := int64(1)
	if n > 1 {
		width = TileWidth
	}
	if p.From%width != 0 || n != min(width, size-p.From) || tlog.CheckRecord(p.Path, (size+width-1)/width, t.head.Root, p.From/width, Root(p.Leaves)) != nil {
		return fmt.Errorf("the proof of receipts %d to %d does not lead to the checkpoint", p.From, p.From+n-1)
	}
	t.proof = *p
	t.unused = true
	return t.feedKeptRoots(p)
}

// feedKeptRoots works out the kept checkpoints' roots from the proofs of a complete export.
func (t *treeCheck) feedKeptRoots(p *Proof) error {
	if len(t.kept) == 0 {
		return nil
	}
	if len(p.Leaves) == 1 || p.From != int64(len(t.tiles))*TileWidth {
		return fmt.Errorf("it lacks the proof of a whole tile, and %w", errNoProofOfKept)
	}
	for len(t.kept) > 0 && t.kept[0].Size <= p.From+int64(len(p.Leaves)) {
		kept := &t.kept[0]
		t.kept = t.kept[1:]
		if err := t.compare(kept, Root(append(t.tiles, Root(p.Leaves[:kept.Size-p.From])))); err != nil {
			return err
		}
	}
	t.tiles = append(t.tiles, Root(p.Leaves))
	return nil
}

func (t *treeCheck) covers(position int64) bool {
	return position >= t.proof.From && position < t.proof.From+int64(len(t.proof.Leaves))
}

// holds checks a receipt at a position that the latest proof covers.
func (t *treeCheck) holds(position int64, body []byte) error {
	t.unused = false
	switch hash := tlog.RecordHash(body); {
	case hash == t.proof.Leaves[position-t.proof.From]:
		return nil
	case slices.Contains(t.proof.Leaves, hash):
		return errors.New("it has been moved here from another position")
	}
	return errors.New("it is not the receipt that the log has at this position: it was altered or forged")
}

func (t *treeCheck) extend(head Checkpoint, path []tlog.Hash) error {
	if len(t.kept) > 0 || t.unused || head.Size <= t.head.Size || head.Origin != t.head.Origin || tlog.CheckTree(path, head.Size, head.Root, t.head.Size, t.head.Root) != nil {
		return errors.New("the later checkpoint is out of place, or does not extend the first")
	}
	t.head = head
	return nil
}
