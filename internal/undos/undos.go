// Package undos finds out whether effects have been undone, and whether prerequisites stand.
//
// An intent's own row knows of an undo that Compensate made. But a restore forgets that link, release 1 did
// not keep it, and an agent may call the undoing action by itself. All of those hold a business key that
// follows from the original, so this package looks there too. Package intent judges what it finds.
package undos

import (
	"context"
	"maps"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// Finder reads the ledger.
type Finder struct {
	Ledger    *ledger.Ledger
	Authority *access.Authority
}

// Mark prepares intents for a reader. It gives those that have SUCCEEDED their Undo, and tells a DUPLICATE
// if what it duplicates has been undone. They must not be committed afterwards.
func (f *Finder) Mark(ctx context.Context, list ...*intent.Intent) error {
	var duplicated []string
	for _, in := range list {
		if in.DuplicateOf != "" {
			duplicated = append(duplicated, in.DuplicateOf)
		}
	}
	holders, err := f.read(ctx, duplicated)
	if err != nil {
		return err
	}
	var searches []search
	for _, in := range slices.AppendSeq(slices.Clone(list), maps.Values(holders)) {
		if in.State != intent.Succeeded || in.UndoneBy() != "" {
			continue
		}
		s, err := f.search(ctx, f.Authority.Bundle(), in)
		if err != nil {
			return err
		}
		searches = append(searches, s)
	}
	if err := f.judge(ctx, searches, &intent.Reliance{}); err != nil {
		return err
	}
	for _, in := range list {
		if holder := holders[in.DuplicateOf]; holder != nil && holder.UndoneBy() != "" {
			in.NoteHolderUndone(holder.UndoneBy())
		}
	}
	return nil
}

// MarkAll is Mark for a page.
func (f *Finder) MarkAll(ctx context.Context, page []intent.Intent) error {
	list := make([]*intent.Intent, len(page))
	for i := range page {
		list[i] = &page[i]
	}
	return f.Mark(ctx, list...)
}

// FindHolder looks for the intent that holds a required business key, and for its undo under a bundle. It
// adds what it has read to relies.
func (f *Finder) FindHolder(ctx context.Context, b *bundle.Bundle, r action.Required, p *intent.Prerequisite, relies *intent.Reliance) error {
	holders, err := f.holders(ctx, []string{r.Key}, relies)
	p.Holder = holders[r.Key]
	if err != nil || p.Holder == nil || p.Holder.State != intent.Succeeded {
		return err
	}
	relies.OnVersion(p.Holder.ID, p.Holder.Version)
	s, err := f.search(ctx, b, p.Holder)
	if err != nil {
		return err
	}
	required := b.Action(r.Action)
	if required.Releases() {
		p.Releasing = s.expected
	}
	if undo := b.Action(required.Undo); undo != nil && required.SharesKeyWith(undo) {
		s.keys = append(s.keys, ids.BusinessKeys(undo.Name, r.OncePer)...)
	} else if undo != nil {
		p.UndoUnknowable = s.expected == nil
	}
	if err := f.judge(ctx, []search{s}, relies); err != nil {
		return err
	}
	return f.lookAtBatch(ctx, p, relies)
}

// lookAtBatch notes whether the holder's batch is undoing, since its undo may still wait for approval or for its turn.
func (f *Finder) lookAtBatch(ctx context.Context, p *intent.Prerequisite, relies *intent.Reliance) error {
	if p.Holder.Batch == nil || !p.Holder.Batch.Sequence {
		return nil
	}
	b, err := f.Ledger.Batch(ctx, p.Holder.Batch.ID)
	if err != nil || b.State.Final() || b.OnFailure != receipts.OnFailureUndo {
		return err
	}
	relies.OnVersion(b.ID, b.Version)
	if b.State == batch.Undoing {
		p.UndoingBatch = b.ID
	}
	return nil
}

// judge sets the Undo of each original, by who holds the keys that its undo would hold.
func (f *Finder) judge(ctx context.Context, searches []search, relies *intent.Reliance) error {
	var keys []string
	for _, s := range searches {
		keys = append(keys, s.keys...)
	}
	holders, err := f.holders(ctx, keys, relies)
	if err != nil {
		return err
	}
	for _, s := range searches {
		var found []intent.KeyHolder
		for _, key := range s.keys {
			if holders[key] == nil {
				continue
			}
			holder, err := f.compare(ctx, s, holders[key])
			if err != nil {
				return err
			}
			found = append(found, holder)
		}
		s.original.Undo = s.original.FindUndo(found)
	}
	return nil
}

// holders reads the intent that holds each key. It goes by the intent's own row, which has a MAC.
func (f *Finder) holders(ctx context.Context, keys []string, relies *intent.Reliance) (map[string]*intent.Intent, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	named, _, err := f.Ledger.Holdings(ctx, keys, nil)
	if err != nil {
		return nil, err
	}
	rows, err := f.read(ctx, slices.Collect(maps.Values(named)))
	holders := map[string]*intent.Intent{}
	for _, key := range keys {
		relies.OnHolder(key, named[key])
		// A row that cannot be believed shows as ESCALATED, so nothing rests on it.
		if in := rows[named[key]]; in != nil && (in.Unreadable != nil || slices.Contains(in.HeldKeys(), key)) {
			holders[key] = in
		}
	}
	return holders, err
}

func (f *Finder) read(ctx context.Context, intentIDs []string) (map[string]*intent.Intent, error) {
	if len(intentIDs) == 0 {
		return nil, nil
	}
	anyVersion := map[string]int64{}
	for _, id := range intentIDs {
		anyVersion[id] = 0
	}
	list, err := f.Ledger.SomeNewer(ctx, anyVersion, len(anyVersion))
	byID := map[string]*intent.Intent{}
	for i := range list {
		byID[list[i].ID] = &list[i]
	}
	return byID, err
}
