package kernel

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bykey"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/policy"
)

// intentID is the same for a sub-agent as for its root, so that a replacement can take over its keys.
func (k *Kernel) intentID(proposer, key string) string {
	return ids.Intent(k.Ledger.Installation(), authority.Root(proposer), key)
}

// findByKey gives a draft the id that its key has under the present authority, and adopts the intent
// that the key made under another of the proposer's ids, if there is one.
//
// No such intent can appear after the look. Replicas with the same bundle choose the same id, and the
// ledger refuses a proposal that was decided under an older bundle than the active one.
func (t *turn) findByKey(ctx context.Context, d *draft, caller authority.Actor, key string) error {
	proposer, roots := t.k.Authority.KeyHolders(caller)
	d.proposer = proposer
	d.id = t.k.intentID(d.proposer.ID, key)
	if len(roots) == 1 {
		return nil
	}
	found, err := bykey.Find(ctx, t.k.Ledger, roots, key)
	if err != nil || len(found) == 0 {
		return err
	}
	for i := range found {
		if err := t.k.Ledger.Complete(ctx, &found[i]); err != nil {
			return err
		}
	}
	// Two principals that became one may each have used the key.
	same := slices.IndexFunc(found, func(in intent.Intent) bool {
		stored, err := pin.Open(in.Content, in.Digest)
		return err == nil && stored.AsksSame(d.asked)
	})
	return t.adopt(ctx, found[max(same, 0)])
}

// addBinaryKey keeps an effect of release 1 from being repeated, where its once_per came out differently
// under that release's arithmetic. Only an intent of that release counts as holding such a key.
func (t *turn) addBinaryKey(ctx context.Context, exact json.RawMessage) error {
	binary := t.instance.BinaryBusinessKey(ctx)
	if binary == nil || bytes.Equal(binary, exact) {
		return ctx.Err()
	}
	key := ids.BusinessKeys(t.def.Name, binary)[0]
	holders, err := t.k.Ledger.SameKey(ctx, key, 0)
	for i := 0; i < len(holders) && err == nil; i++ {
		err = t.k.Ledger.Complete(ctx, &holders[i])
	}
	if slices.ContainsFunc(holders, mayBeBinary) {
		t.in.BusinessKeys = append(t.in.BusinessKeys, key)
	}
	return err
}

func mayBeBinary(in intent.Intent) bool {
	content, err := pin.Open(in.Content, in.Digest)
	return err != nil || content.Arithmetic == policy.Binary
}
