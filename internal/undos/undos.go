// Package undos finds out whether effects have been undone, and whether prerequisites stand.
//
// An intent's own row knows of an undo that Compensate made. But a restore forgets that link, release 1 did
// not keep it, and an agent may call the undoing action by itself. All of those hold a business key that
// follows from the original, so this package looks there too. Package intent judges what it finds.
package undos

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/ledger"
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
	keys := map[*intent.Intent][]string{}
	for _, in := range slices.AppendSeq(slices.Clone(list), maps.Values(holders)) {
		if in.State == intent.Succeeded && in.UndoneBy() == "" {
			keys[in], err = f.keys(ctx, f.Authority.Bundle(), in)
		}
		if err != nil {
			return err
		}
	}
	if err := f.judge(ctx, keys, &intent.Reliance{}); err != nil {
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
	keys, err := f.keys(ctx, b, p.Holder)
	if err != nil {
		return err
	}
	required := b.Action(r.Action)
	if undo := b.Action(required.Undo); undo != nil && p.Holder.Recovered {
		p.UndoUnknowable = !required.SharesKeyWith(undo)
		keys = append(keys, ids.BusinessKeys(undo.Name, r.OncePer)...)
	}
	return f.judge(ctx, map[*intent.Intent][]string{p.Holder: keys}, relies)
}

// judge sets the Undo of each intent, by who holds the keys that its undo would hold.
func (f *Finder) judge(ctx context.Context, keys map[*intent.Intent][]string, relies *intent.Reliance) error {
	holders, err := f.holders(ctx, slices.Concat(slices.Collect(maps.Values(keys))...), relies)
	for in, own := range keys {
		var found []intent.Intent
		for _, key := range own {
			if holder := holders[key]; holder != nil {
				found = append(found, *holder)
			}
		}
		in.Undo = in.FindUndo(found)
	}
	return err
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

// keys lists the business keys that an undo of a SUCCEEDED intent would hold.
func (f *Finder) keys(ctx context.Context, b *bundle.Bundle, in *intent.Intent) ([]string, error) {
	key, err := f.Key(ctx, b, *in)
	if key == "" {
		return []string{ids.UndoKey(in.ID)}, err
	}
	return []string{ids.UndoKey(in.ID), key}, err
}

// Key gives the hash of the once_per that an undo of the intent would have under a bundle. It is empty if
// there is none, or if the intent does not determine it.
func (f *Finder) Key(ctx context.Context, b *bundle.Bundle, in intent.Intent) (string, error) {
	if now := b.Action(in.Action); in.UndoKey != "" || in.Recovered || in.State != intent.Succeeded || now == nil || now.Undo == "" {
		return in.UndoKey, nil
	}
	act, err := f.declaring(ctx, b, &in)
	if err != nil {
		return "", err
	}
	undo := b.Action(act.Undo)
	if undo == nil || undo.UnfitAsUndo() != "" {
		return "", nil
	}
	if err := f.Ledger.Complete(ctx, &in); err != nil {
		return "", err
	}
	parsing, err := memory.Parsing(ctx, in.Target, memory.JSONCost(in.Content)+memory.JSONCost(in.Result))
	defer parsing.Release()
	if err != nil {
		return "", err
	}
	// It fails for an intent that has been erased, or that lacks what its undo needs. No key follows from those.
	key, _ := undoKey(ctx, &in, act, undo)
	return key, ctx.Err()
}

func undoKey(ctx context.Context, in *intent.Intent, act, undo *action.Action) (string, error) {
	content, err := pin.Open(in.Content, in.Digest)
	if err != nil {
		return "", err
	}
	instance, err := act.Rebind(content.Params, in.ID, in.ProposedAt)
	if err != nil {
		return "", err
	}
	if err := instance.SetFacts(content.Facts); err != nil {
		return "", err
	}
	return instance.Under(content.Arithmetic).UndoKey(ctx, in.Result, undo)
}

// declaring gives the action that says how an intent is undone: the pinned one, unless the undo was declared later.
func (f *Finder) declaring(ctx context.Context, b *bundle.Bundle, in *intent.Intent) (*action.Action, error) {
	pinned, err := f.Authority.Bundles.Get(ctx, in.Bundle)
	if _, unloadable := errors.AsType[bundle.Problems](err); err != nil && !unloadable {
		return nil, err
	}
	if err == nil && pinned.Action(in.Action) != nil && pinned.Action(in.Action).Undo != "" {
		return pinned.Action(in.Action), nil
	}
	return b.Action(in.Action), nil
}
