package access

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/singleflight"

	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/shelf"
	"github.com/remit/remit/ledger"
)

const (
	shelfSize = 96 * memory.MiB
	// maxBundleCost is the most that a new bundle may take once compiled. Compiling takes several times that.
	maxBundleCost = 192 * memory.MiB
)

// Bundles compiles stored bundles on demand, and keeps those that are in use.
type Bundles struct {
	ledger  *ledger.Ledger
	shelf   *shelf.Shelf
	loading singleflight.Group
}

// compiler is one of the shelf's ways to compile.
type compiler func(ctx context.Context, cost int, compile func() (*bundle.Bundle, error)) (*bundle.Bundle, error)

// Get gives a stored bundle, compiled. It may wait for memory, unless an urgent call such as Cancel needs it.
func (c *Bundles) Get(ctx context.Context, digest string) (*bundle.Bundle, error) {
	if memory.TabOf(ctx).IsPrepaid() {
		return c.GetUrgently(ctx, digest)
	}
	return c.compiled(ctx, "pinned", digest, c.shelf.Compile)
}

// GetUrgently is Get without the wait for memory. A bundle that is becoming the active one needs that.
func (c *Bundles) GetUrgently(ctx context.Context, digest string) (*bundle.Bundle, error) {
	return c.compiled(ctx, "active", digest, c.shelf.CompileActive)
}

func (c *Bundles) compiled(ctx context.Context, use, digest string, compile compiler) (*bundle.Bundle, error) {
	if b := c.shelf.Get(digest); b != nil {
		return b, nil
	}
	b, err, _ := c.loading.Do(use+digest, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), background.Timeout)
		defer cancel()
		return c.load(ctx, digest, compile)
	})
	if err != nil {
		return nil, fmt.Errorf("loading bundle %s: %w", digest, err)
	}
	return b.(*bundle.Bundle), nil
}

func (c *Bundles) load(ctx context.Context, digest string, compile compiler) (*bundle.Bundle, error) {
	files, err := c.ledger.BundleFiles(ctx, digest)
	if err != nil {
		return nil, err
	}
	cost := shelf.Cost(files)
	if shelf.Large(cost) {
		files = nil // many may be waiting, so it is read again when its turn comes
	}
	b, err := compile(ctx, cost, func() (*bundle.Bundle, error) {
		if b := c.shelf.Get(digest); b != nil {
			return b, nil
		}
		if files == nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), background.Timeout)
			defer cancel()
			files, err = c.ledger.BundleFiles(ctx, digest)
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
		c.shelf.Keep(b)
	}
	return b, err
}

// candidate compiles files that an administrator has sent.
func (c *Bundles) candidate(ctx context.Context, files bundle.Files) (*bundle.Bundle, error) {
	// One that was accepted before is not judged again, so that a stricter release cannot bar the way back.
	stored, err := c.Get(ctx, files.Digest())
	if err == nil || errors.Is(err, memory.ErrFull) {
		return stored, err
	}
	cost := shelf.Cost(files)
	if cost > maxBundleCost {
		return nil, refusal.New(refusal.Invalid, refusal.InvalidBundle, "its lists are too long: compiled, it would take about %d MiB, and the limit is %d; "+
			"keep long lists at a target, and read them as facts", cost/memory.MiB, maxBundleCost/memory.MiB)
	}
	ctx, cancel := context.WithTimeout(ctx, background.Timeout)
	defer cancel()
	return c.shelf.Compile(ctx, cost, func() (*bundle.Bundle, error) { return checkBundle(files) })
}
