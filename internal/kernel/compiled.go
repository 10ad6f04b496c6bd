package kernel

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/singleflight"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/shelf"
)

const (
	shelfSize = 96 * memory.MiB
	// maxBundleCost is the most that a new bundle may take once compiled. Compiling takes several times that.
	maxBundleCost = 192 * memory.MiB
)

type bundleCache struct {
	*shelf.Shelf
	loading singleflight.Group
}

// compiler is one of the shelf's ways to compile.
type compiler func(ctx context.Context, cost int, compile func() (*bundle.Bundle, error)) (*bundle.Bundle, error)

// bundle gives a stored bundle, compiled. It may wait for room, unless an urgent call such as Cancel needs it.
func (k *Kernel) bundle(ctx context.Context, digest string) (*bundle.Bundle, error) {
	if memory.TabOf(ctx).IsPrepaid() {
		return k.activeBundle(ctx, digest)
	}
	return k.compiled(ctx, "pinned", digest, k.bundles.Compile)
}

// activeBundle is bundle for one that is becoming the active one, which waits for no room.
func (k *Kernel) activeBundle(ctx context.Context, digest string) (*bundle.Bundle, error) {
	return k.compiled(ctx, "active", digest, k.bundles.CompileActive)
}

func (k *Kernel) compiled(ctx context.Context, use, digest string, compile compiler) (*bundle.Bundle, error) {
	if b := k.bundles.Get(digest); b != nil {
		return b, nil
	}
	b, err, _ := k.bundles.loading.Do(use+digest, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loopTimeout)
		defer cancel()
		return k.loadBundle(ctx, digest, compile)
	})
	if err != nil {
		return nil, fmt.Errorf("loading bundle %s: %w", digest, err)
	}
	return b.(*bundle.Bundle), nil
}

func (k *Kernel) loadBundle(ctx context.Context, digest string, compile compiler) (*bundle.Bundle, error) {
	files, err := k.ledger.BundleFiles(ctx, digest)
	if err != nil {
		return nil, err
	}
	cost := shelf.Cost(files)
	if shelf.Large(cost) {
		files = nil // many may be waiting, so it is read again when its turn comes
	}
	b, err := compile(ctx, cost, func() (*bundle.Bundle, error) {
		if b := k.bundles.Get(digest); b != nil {
			return b, nil
		}
		if files == nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loopTimeout)
			defer cancel()
			files, err = k.ledger.BundleFiles(ctx, digest)
			if err != nil {
				return nil, err
			}
		}
		if got := bundle.Files(files).Digest(); got != digest {
			return nil, fmt.Errorf("its stored files have digest %s", got)
		}
		return bundle.Load(files)
	})
	if err == nil {
		k.bundles.Keep(b)
	}
	return b, err
}

// candidate compiles files that an administrator has sent.
func (k *Kernel) candidate(ctx context.Context, files bundle.Files) (*bundle.Bundle, error) {
	// One that was accepted before is not judged again, so that a stricter release cannot bar the way back.
	stored, err := k.bundle(ctx, files.Digest())
	if err == nil || errors.Is(err, memory.ErrFull) {
		return stored, err
	}
	cost := shelf.Cost(files)
	if cost > maxBundleCost {
		return nil, fail(Invalid, InvalidBundle, "its lists are too long: compiled, it would take about %d MiB, and the limit is %d; "+
			"keep long lists at a target, and read them as facts", cost/memory.MiB, maxBundleCost/memory.MiB)
	}
	ctx, cancel := context.WithTimeout(ctx, loopTimeout)
	defer cancel()
	return k.bundles.Compile(ctx, cost, func() (*bundle.Bundle, error) { return checkBundle(files) })
}
