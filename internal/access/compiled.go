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
	// active gives the bundle that most others share their parts with.
	active func() *bundle.Bundle
	known  knownParts
}

// compiler is one of the shelf's ways to compile.
type compiler func(ctx context.Context, cost int, compile func() (*bundle.Bundle, error)) (*bundle.Bundle, error)

// A reading gives the files of a stored bundle, or of some of its parts, once it has checked them.
type reading func(ctx context.Context) (bundle.Files, error)

// Get gives a stored bundle, compiled. It may wait for memory, unless an urgent call such as Cancel needs it.
func (c *Bundles) Get(ctx context.Context, digest string) (*bundle.Bundle, error) {
	return c.get(ctx, digest, c.whole(digest))
}

func (c *Bundles) get(ctx context.Context, digest string, read reading) (*bundle.Bundle, error) {
	if memory.TabOf(ctx).IsPrepaid() {
		return c.compiled(ctx, "active", digest, read, c.shelf.CompileActive)
	}
	return c.compiled(ctx, "pinned", digest, read, c.shelf.Compile)
}

// GetUrgently is Get without the wait for memory. A bundle that is becoming the active one needs that.
func (c *Bundles) GetUrgently(ctx context.Context, digest string) (*bundle.Bundle, error) {
	return c.compiled(ctx, "active", digest, c.whole(digest), c.shelf.CompileActive)
}

func (c *Bundles) whole(digest string) reading {
	return func(ctx context.Context) (bundle.Files, error) { return c.Files(ctx, digest) }
}

// Files reads a stored bundle, and checks it against its digest.
func (c *Bundles) Files(ctx context.Context, digest string) (bundle.Files, error) {
	files, err := c.ledger.BundleFiles(ctx, digest)
	if err != nil {
		return nil, err
	}
	if got := bundle.Files(files).Digest(); got != digest {
		return nil, fmt.Errorf("its stored files have digest %s", got)
	}
	return files, nil
}

func (c *Bundles) compiled(ctx context.Context, use, digest string, read reading, compile compiler) (*bundle.Bundle, error) {
	if b := c.shelf.Get(digest); b != nil {
		return b, nil
	}
	b, err, _ := c.loading.Do(use+digest, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), background.Timeout)
		defer cancel()
		return c.load(ctx, digest, read, compile)
	})
	if err != nil {
		return nil, fmt.Errorf("loading bundle %s: %w", digest, err)
	}
	return b.(*bundle.Bundle), nil
}

func (c *Bundles) load(ctx context.Context, digest string, read reading, compile compiler) (*bundle.Bundle, error) {
	files, err := read(ctx)
	if err != nil {
		return nil, err
	}
	cost := files.CostBeside(c.active())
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
			files, err = read(ctx)
			if err != nil {
				return nil, err
			}
		}
		return bundle.Load(files, c.active())
	})
	if err == nil {
		c.keep(b)
	}
	return b, err
}

func (c *Bundles) keep(b *bundle.Bundle) {
	c.shelf.Keep(b)
	c.known.note(b.Digest, b.Parts)
}

// candidate compiles files that somebody has sent.
func (c *Bundles) candidate(ctx context.Context, files bundle.Files, earlier []*bundle.Bundle) (*bundle.Bundle, error) {
	// One that was accepted before is not judged again, so that a stricter release cannot bar the way back.
	stored, err := c.Get(ctx, files.Digest())
	if err == nil || errors.Is(err, memory.ErrFull) {
		return stored, err
	}
	if cost := files.Cost(); cost > maxBundleCost {
		return nil, refusal.New(refusal.Invalid, refusal.InvalidBundle, "its lists are too long: compiled, it would take about %d MiB, and the limit is %d; "+
			"keep long lists at a target, and read them as facts", cost/memory.MiB, maxBundleCost/memory.MiB)
	}
	ctx, cancel := context.WithTimeout(ctx, background.Timeout)
	defer cancel()
	return c.shelf.Compile(ctx, files.CostBeside(earlier...), func() (*bundle.Bundle, error) { return bundle.Check(files, earlier...) })
}
