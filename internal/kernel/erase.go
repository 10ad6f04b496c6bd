package kernel

import (
	"context"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// Erase removes the personal data of a final intent. The caller has checked the right to, and that it is
// no member of an open batch.
func (k *Kernel) Erase(ctx context.Context, in intent.Intent, by authority.Actor, note string) error {
	t := &turn{k: k}
	if err := t.adopt(ctx, in); err != nil {
		return err
	}
	return t.run(ctx, func(ctx context.Context) (*intent.Change, error) {
		c := t.begin()
		if err := k.Undos.Remember(ctx, t.active.Bundle, &c.Intent); err != nil {
			return nil, err
		}
		err := c.Erase(by.ID, note)
		c.NameCredential(by.ID, by)
		return ifChanged(c, err)
	})
}
