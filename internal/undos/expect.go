package undos

import (
	"context"
	"errors"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/pin"
)

// search is what to look for to learn whether one SUCCEEDED intent has been undone.
type search struct {
	original *intent.Intent
	// keys are the business keys that its undo would hold, and params the hash of that undo's params, if they are known.
	keys   []string
	params string
	// reused says that its action releases its key.
	reused bool
}

func (f *Finder) search(ctx context.Context, b *bundle.Bundle, original *intent.Intent) (search, error) {
	act := b.Action(original.Action)
	s := search{original: original, keys: []string{ids.UndoKey(original.ID)}, reused: act != nil && act.Releases()}
	expected, err := f.Expect(ctx, b, *original)
	if expected.Key != "" {
		s.keys = append(s.keys, expected.Key)
	}
	if expected.Params != nil {
		s.params = ids.Hash(string(expected.Params))
	}
	return s, err
}

// compare says how much the holder of one of those keys is like the undo.
func (f *Finder) compare(ctx context.Context, s search, in intent.Intent) (intent.KeyHolder, error) {
	holder := intent.KeyHolder{Intent: &in, Reused: s.reused}
	for _, key := range []string{batch.UndoKey(s.original.ID), intent.CompensateKey(s.original.ID)} {
		holder.Meant = holder.Meant || in.ID == ids.Intent(f.Ledger.Installation(), authority.Root(s.original.Proposer.ID), key)
	}
	if s.params == "" || in.Compensates != "" || in.Recovered || in.State != intent.Succeeded {
		return holder, nil
	}
	whole := in
	if err := f.Ledger.Complete(ctx, &whole); err != nil {
		return holder, err
	}
	if content, err := pin.Open(whole.Content, whole.Digest); err == nil { // it fails once erased
		holder.SameParams = new(ids.Hash(string(content.Params)) == s.params)
	}
	return holder, nil
}

// Expect works out the undo that an intent would have under a bundle. Its key is empty if there is none, or
// if the intent does not determine it. Of one that has been erased, only the key is left.
func (f *Finder) Expect(ctx context.Context, b *bundle.Bundle, in intent.Intent) (expected action.ExpectedUndo, err error) {
	if now := b.Action(in.Action); in.UndoKey != "" || in.Recovered || in.State != intent.Succeeded || now == nil || now.Undo == "" {
		return action.ExpectedUndo{Key: in.UndoKey}, nil
	}
	act, err := f.declaring(ctx, b, &in)
	if err != nil {
		return expected, err
	}
	undo := b.Action(act.Undo)
	if undo == nil || undo.UnfitAsUndo() != "" {
		return expected, nil
	}
	if err := f.Ledger.Complete(ctx, &in); err != nil {
		return expected, err
	}
	parsing, err := memory.Parsing(ctx, in.Target, memory.JSONCost(in.Content)+memory.JSONCost(in.Result))
	defer parsing.Release()
	if err != nil {
		return expected, err
	}
	// It fails for an intent that has been erased, or that lacks what its undo needs. No key follows from those.
	expected, _ = expect(ctx, &in, act, undo)
	return expected, ctx.Err()
}

func expect(ctx context.Context, in *intent.Intent, act, undo *action.Action) (expected action.ExpectedUndo, err error) {
	content, err := pin.Open(in.Content, in.Digest)
	if err != nil {
		return expected, err
	}
	instance, err := act.Rebind(content.Params, in.ID, in.ProposedAt)
	if err != nil {
		return expected, err
	}
	if err := instance.SetFacts(content.Facts); err != nil {
		return expected, err
	}
	return instance.Under(content.Arithmetic).ExpectUndo(ctx, in.Result, undo)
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
