package kernel

import (
	"context"
	"sync"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
)

// authorityCopy is this replica's copy of authority. It may be behind: the ledger refuses a commit
// that was decided before the last narrowing, and a denial looks for news before it stands.
type authorityCopy struct {
	catchingUp sync.Mutex

	mu    sync.RWMutex
	graph *authority.Graph
	edition
}

// edition is the active bundle at one version of authority.
type edition struct {
	version int64
	bundle  *bundle.Bundle
}

func (a *authorityCopy) reset() {
	a.graph, a.edition = authority.NewGraph(), edition{bundle: &bundle.Bundle{}}
}

func (k *Kernel) edition() edition {
	k.authority.mu.RLock()
	defer k.authority.mu.RUnlock()
	return k.authority.edition
}

// ask puts a question to the graph. The question must not block or call back into the kernel.
func ask[T any](k *Kernel, question func(g *authority.Graph, now time.Time) T) T {
	now := k.ledger.Now()
	k.authority.mu.RLock()
	defer k.authority.mu.RUnlock()
	return question(k.authority.graph, now)
}

// sync brings the copy up to what the ledger held when it was called.
func (k *Kernel) sync(ctx context.Context) error {
	had := k.edition().version
	version, err := k.ledger.AuthorityVersion(ctx)
	if err != nil || version == had {
		return err
	}
	return k.catchUp(ctx, version, version < had)
}

// catchUp reads what is new. If the database has gone back in time, it reads everything.
func (k *Kernel) catchUp(ctx context.Context, version int64, wentBack bool) error {
	a := &k.authority
	a.catchingUp.Lock()
	defer a.catchingUp.Unlock()
	from := k.edition()
	if wentBack {
		from = edition{bundle: &bundle.Bundle{}}
	} else if from.version >= version {
		return nil
	}
	news, err := k.ledger.AuthoritySince(ctx, from.version)
	if err != nil {
		return err
	}
	active := from.bundle
	if news.Bundle != active.Digest {
		if active, err = k.activeBundle(ctx, news.Bundle); err != nil {
			return err
		}
		news.Declared = new(active.Declared())
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if wentBack {
		a.reset()
	}
	a.graph.Apply(news.Update)
	a.edition = edition{version: news.Version, bundle: active}
	return nil
}

// principal says who a caller is by this replica's copy of authority.
func (k *Kernel) principal(caller authority.Actor) (p authority.Principal, err error) {
	gone := ask(k, func(g *authority.Graph, now time.Time) (gone *authority.Reason) {
		p, gone = g.Principal(caller, now)
		return gone
	})
	if gone != nil {
		return p, &Error{Kind: Unauthenticated, Reason: *gone}
	}
	return p, nil
}

// identify says who a caller is by the latest authority.
func (k *Kernel) identify(ctx context.Context, caller authority.Actor) (authority.Principal, error) {
	if err := k.sync(ctx); err != nil {
		return authority.Principal{}, err
	}
	return k.principal(caller)
}
