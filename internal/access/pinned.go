package access

import (
	"context"
	"fmt"
	"sync"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/bundle"
)

// Declaring gives a bundle that declares an action or a topology as a stored one did, with all else of that
// name's team and of the root. Its digest and its other teams may be any.
//
// Every change by any team makes a new digest. Mostly the active bundle will do for an older one all the same,
// so one team's changes never make another's work wait for a compile.
func (c *Bundles) Declaring(ctx context.Context, digest, name string) (*bundle.Bundle, error) {
	active := c.active()
	if active.Digest == digest {
		return active, nil
	}
	if active.Teams == nil || authority.BuiltIn(name) {
		return c.Get(ctx, digest)
	}
	parts, err := c.Parts(ctx, digest)
	if err != nil {
		return nil, err
	}
	team := parts.Owner(name)
	if parts[""] == active.Parts[""] && parts[team] == active.Parts[team] {
		return active, nil
	}
	return c.view(ctx, digest, team, parts.Pin(team))
}

// view compiles the root and one team's folder of a stored bundle.
func (c *Bundles) view(ctx context.Context, digest, team, pin string) (*bundle.Bundle, error) {
	read := func(ctx context.Context) (bundle.Files, error) {
		files, err := c.Files(ctx, digest)
		parts := files.Split()
		return bundle.Join(map[string]bundle.Files{"": parts[""], team: parts[team]}), err
	}
	viewDigest, ok := c.known.view(pin)
	if !ok {
		files, err := read(ctx)
		if err != nil {
			return nil, err
		}
		viewDigest = files.Digest()
		c.known.noteView(pin, viewDigest)
	}
	return c.get(ctx, viewDigest, read)
}

// Parts gives the digests of a stored bundle's parts. They are worked out from its files, since nothing vouches
// for the ledger's own list.
func (c *Bundles) Parts(ctx context.Context, digest string) (bundle.Parts, error) {
	if parts := c.known.of(digest); parts != nil {
		return parts, nil
	}
	parts, err, _ := c.loading.Do("parts"+digest, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), background.Timeout)
		defer cancel()
		files, err := c.Files(ctx, digest)
		if err != nil {
			return nil, fmt.Errorf("loading bundle %s: %w", digest, err)
		}
		parts := files.Parts()
		c.known.note(digest, parts)
		return parts, nil
	})
	if err != nil {
		return nil, err
	}
	return parts.(bundle.Parts), nil
}

// maxKnownParts bounds the entries of knownParts, each of which takes about 100 bytes.
const maxKnownParts = 200_000

// knownParts remembers what has been worked out about stored bundles. When it is full, it begins again.
type knownParts struct {
	mu       sync.Mutex
	byDigest map[string]bundle.Parts
	// views has the digest of the root and one folder together, by their pin.
	views   map[string]string
	entries int
}

func (k *knownParts) of(digest string) bundle.Parts {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.byDigest[digest]
}

func (k *knownParts) view(pin string) (digest string, ok bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	digest, ok = k.views[pin]
	return digest, ok
}

func (k *knownParts) note(digest string, parts bundle.Parts) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.makeRoom(1 + len(parts))
	k.byDigest[digest] = parts
}

func (k *knownParts) noteView(pin, digest string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.makeRoom(1)
	k.views[pin] = digest
}

func (k *knownParts) makeRoom(entries int) {
	if k.byDigest == nil || k.entries+entries > maxKnownParts {
		k.byDigest = map[string]bundle.Parts{}
		k.views = map[string]string{}
		k.entries = 0
	}
	k.entries += entries
}
