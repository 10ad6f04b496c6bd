package kernel

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pace"
)

// cachedBundles is how many compiled bundles are kept for the open intents that pinned them.
const cachedBundles = 32

type bundleCache struct {
	loading singleflight.Group
	mu      sync.Mutex
	recent  []*bundle.Bundle // the most recently used last
}

func (c *bundleCache) get(digest string) *bundle.Bundle {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.recent, func(b *bundle.Bundle) bool { return b.Digest == digest })
	if i < 0 {
		return nil
	}
	b := c.recent[i]
	c.recent = append(slices.Delete(c.recent, i, i+1), b)
	return b
}

func (c *bundleCache) put(b *bundle.Bundle) {
	if c.get(b.Digest) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent = append(slices.Delete(c.recent, 0, max(0, len(c.recent)+1-cachedBundles)), b)
}

// bundle gives a stored bundle, compiled.
func (k *Kernel) bundle(ctx context.Context, digest string) (*bundle.Bundle, error) {
	if b := k.bundles.get(digest); b != nil {
		return b, nil
	}
	b, err, _ := k.bundles.loading.Do(digest, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loopTimeout)
		defer cancel()
		return k.loadBundle(ctx, digest)
	})
	if err != nil {
		return nil, fmt.Errorf("loading bundle %s: %w", digest, err)
	}
	return b.(*bundle.Bundle), nil
}

func (k *Kernel) loadBundle(ctx context.Context, digest string) (*bundle.Bundle, error) {
	files, err := k.ledger.BundleFiles(ctx, digest)
	if err != nil {
		return nil, err
	}
	if got := bundle.Files(files).Digest(); got != digest {
		return nil, fmt.Errorf("its stored files have digest %s", got)
	}
	b, err := bundle.Load(files)
	if err == nil {
		k.bundles.put(b)
	}
	return b, err
}

// definition is an action and the way to its target, as one bundle declares them.
type definition struct {
	*action.Action
	target connector.Connector
	// pacer is that of the target, whose calls wait for it.
	pacer *pace.Pacer
}

func (k *Kernel) define(b *bundle.Bundle, name string) (definition, bool) {
	act := b.Action(name)
	switch {
	case act == nil:
		return definition{}, false
	case act.Target == bundle.OwnTarget:
		return definition{Action: act, target: ownTarget{k}, pacer: k.targets.pacer(act.Target)}, true
	}
	pacer := k.targets.pacer(act.Target)
	return definition{Action: act, target: pacer.Connector(k.targets.connector(b, act.Target)), pacer: pacer}, true
}

// pinned gives the definition that an intent was proposed under.
func (k *Kernel) pinned(ctx context.Context, in *intent.Intent) (definition, error) {
	b, err := k.bundle(ctx, in.Bundle)
	if err != nil {
		return definition{}, err
	}
	def, ok := k.define(b, in.Action)
	if !ok {
		return def, fmt.Errorf("intent %s: its bundle has no action %q", in.ID, in.Action)
	}
	return def, nil
}
