package receipts

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
)

// treeCheck ties receipts to the checkpoint, and the checkpoint to the one that the auditor kept.
type treeCheck struct {
	head Checkpoint
	// proof is the latest, and unused says that no receipt has followed it yet.
	proof  Proof
	unused bool
	// kept is the auditor's checkpoint, until the export has passed all its leaves. Meanwhile tiles gathers
	// the roots of their tiles, from which its root is worked out.
	kept  *Checkpoint
	tiles []tlog.Hash
}

func (t *treeCheck) begin(head Checkpoint, earlier *Earlier, kept *Checkpoint, complete bool) error {
	t.head = head
	if earlier != nil && tlog.CheckTree(earlier.Path, head.Size, head.Root, earlier.Size, earlier.Root) != nil {
		return errors.New("its proof of an earlier tree does not lead to the checkpoint")
	}
	switch {
	case kept == nil:
		return nil
	case installation(kept.Origin) != installation(head.Origin):
		return fmt.Errorf("the kept checkpoint is of %s, another installation than %s", kept.Origin, head.Origin)
	case kept.Origin > head.Origin:
		return fmt.Errorf("the kept checkpoint is of %s, which came after %s: the export is from before a restore; export again", kept.Origin, head.Origin)
	case kept.Size > head.Size && kept.Origin == head.Origin:
		return fmt.Errorf("the kept checkpoint covers %d receipts and the export's only %d: the log has lost its end, unless the export is the older of the two", kept.Size, head.Size)
	case kept.Size > head.Size:
		return t.diverges(kept)
	case kept.Size == 0:
		return nil
	case kept.Size == head.Size:
		return t.compare(kept, head.Root)
	case earlier != nil && earlier.Size == kept.Size:
		return t.compare(kept, earlier.Root)
	case !complete:
		return errors.New("a part of the log cannot be compared with this kept checkpoint; give the same --checkpoint to `remit export`, or export the whole log")
	}
	t.kept = kept
	return nil
}

// installation is an origin without the time of its restore.
func installation(origin string) string {
	parts := strings.SplitN(origin, "/", 3)
	return strings.Join(parts[:min(2, len(parts))], "/")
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
	return t.feedKeptRoot(p)
}

// feedKeptRoot works out the kept checkpoint's root from the proofs of a complete export.
func (t *treeCheck) feedKeptRoot(p *Proof) error {
	kept := t.kept
	if kept == nil {
		return nil
	}
	if len(p.Leaves) == 1 {
		return errors.New("an export of the whole log must prove whole tiles")
	}
	t.tiles = append(t.tiles, Root(p.Leaves[:min(int64(len(p.Leaves)), kept.Size-p.From)]))
	if p.From+int64(len(p.Leaves)) < kept.Size {
		return nil
	}
	t.kept = nil
	return t.compare(kept, Root(t.tiles))
}

func (t *treeCheck) holds(position int64, body []byte) error {
	i := position - t.proof.From
	if i < 0 || i >= int64(len(t.proof.Leaves)) {
		return errors.New("no proof covers it, so it is not in the log")
	}
	if hash := tlog.RecordHash(body); hash != t.proof.Leaves[i] {
		if slices.Contains(t.proof.Leaves, hash) {
			return errors.New("it has been moved here from another position")
		}
		return errors.New("it is not the receipt that the log has at this position: it was altered or forged")
	}
	t.unused = false
	return nil
}

func (t *treeCheck) extend(head Checkpoint, path []tlog.Hash) error {
	if t.kept != nil || t.unused || head.Size <= t.head.Size || head.Origin != t.head.Origin || tlog.CheckTree(path, head.Size, head.Root, t.head.Size, t.head.Root) != nil {
		return errors.New("the later checkpoint is out of place, or does not extend the first")
	}
	t.head = head
	return nil
}
