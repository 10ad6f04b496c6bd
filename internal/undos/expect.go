package undos

import (
	"context"
	"errors"
	"slices"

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
	expected []intent.ExpectedUndo
	// keys are the business keys that its undo would hold.
	keys []string
}

func (f *Finder) search(ctx context.Context, b *bundle.Bundle, original *intent.Intent) (s search, err error) {
	s = search{original: original, keys: []string{ids.UndoKey(original.ID)}}
	s.expected, err = f.expect(ctx, b, *original)
	for _, undo := range s.expected {
		s.keys = append(s.keys, undo.Key)
	}
	return s, err
}

// compare says how much the holder of one of those keys is like the undo.
func (f *Finder) compare(ctx context.Context, s search, in *intent.Intent) (intent.KeyHolder, error) {
	hasIDOf := func(key string) bool {
		return in.ID == ids.Intent(f.Ledger.Installation(), authority.Root(s.original.Proposer.ID), key)
	}
	params, err := f.paramsHash(ctx, *in)
	return intent.KeyHolder{
		Intent:     in,
		SameParams: slices.ContainsFunc(s.expected, func(u intent.ExpectedUndo) bool { return u.Params == params }),
		ByBatch:    hasIDOf(batch.UndoKey(s.original.ID)),
		ByDefault:  hasIDOf(intent.CompensateKey(s.original.ID)),
	}, err
}

// paramsHash is empty unless the intent is a success that only its params can tie to what it undid.
func (f *Finder) paramsHash(ctx context.Context, in intent.Intent) (string, error) {
	if in.ParamsHash != "" || in.Compensates != "" || in.Recovered || in.State != intent.Succeeded {
		return in.ParamsHash, nil
	}
	if err := f.Ledger.Complete(ctx, &in); err != nil {
		return "", err
	}
	if content, err := pin.Open(in.Content, in.Digest); err == nil { // it fails once erased
		return ids.Hash(string(content.Params)), nil
	}
	return "", nil
}

// Remember keeps, on an intent that is about to be erased, the hashes that tell what undid what.
func (f *Finder) Remember(ctx context.Context, b *bundle.Bundle, in *intent.Intent) (err error) {
	in.ExpectedUndos, err = f.expect(ctx, b, *in)
	for _, other := range b.Actions {
		if err == nil && other.Undo == in.Action {
			in.ParamsHash, err = f.paramsHash(ctx, *in)
		}
	}
	return err
}

// declaration says how an intent is undone under one bundle.
type declaration struct{ original, undo *action.Action }

// expect works out the undo that an intent would have under its own bundle, and under b, which may have
// renamed or changed it. It gives none if the intent does not determine one.
func (f *Finder) expect(ctx context.Context, b *bundle.Bundle, in intent.Intent) (expected []intent.ExpectedUndo, err error) {
	if now := b.Action(in.Action); in.ExpectedUndos != nil || in.Recovered || in.State != intent.Succeeded || now == nil || now.Undo == "" {
		return in.ExpectedUndos, nil
	}
	declarations, err := f.declarations(ctx, b, &in)
	if err != nil || declarations == nil {
		return nil, err
	}
	if err := f.Ledger.Complete(ctx, &in); err != nil {
		return nil, err
	}
	parsing, err := memory.Parsing(ctx, f.Authority.ShareOf(in.Target), memory.JSONCost(in.Content)+memory.JSONCost(in.Result))
	defer parsing.Release()
	if err != nil {
		return nil, err
	}
	for _, d := range declarations {
		// It fails for an intent that has been erased, or that lacks what its undo needs.
		if undo, err := d.expect(ctx, &in); err == nil && !slices.Contains(expected, undo) {
			expected = append(expected, undo)
		}
	}
	return expected, ctx.Err()
}

func (f *Finder) declarations(ctx context.Context, active *bundle.Bundle, in *intent.Intent) (list []declaration, err error) {
	pinned, err := f.Authority.Bundles.Declaring(ctx, in.Bundle, in.Action)
	if _, unloadable := errors.AsType[bundle.Problems](err); unloadable {
		pinned = active
	} else if err != nil {
		return nil, err
	}
	// The second is what Compensate would propose now.
	for _, from := range [][2]*bundle.Bundle{{pinned, pinned}, {pinned, active}, {active, active}} {
		d := declaration{original: from[0].Action(in.Action)}
		if d.original != nil {
			d.undo = from[1].Action(d.original.Undo)
		}
		if d.undo != nil && d.undo.UnfitAsUndo() == "" && !slices.Contains(list, d) {
			list = append(list, d)
		}
	}
	return list, nil
}

func (d declaration) expect(ctx context.Context, in *intent.Intent) (none intent.ExpectedUndo, err error) {
	content, err := pin.Open(in.Content, in.Digest)
	if err != nil {
		return none, err
	}
	instance, err := d.original.Rebind(content.Params, in.ID, in.ProposedAt)
	if err != nil {
		return none, err
	}
	if err := instance.SetFacts(content.Facts); err != nil {
		return none, err
	}
	return instance.Under(content.Arithmetic).ExpectUndo(ctx, in.Result, d.undo)
}
