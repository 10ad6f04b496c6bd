package cli

import (
	"context"
	"time"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/replica"
)

const reloadPoll = 150 * time.Millisecond

// follow installs the folder's bundle whenever it changes, until ctx is done. It acts only on what two
// looks in a row agree on: a policy that an editor has half saved may load, and deny less.
func (d *dev) follow(ctx context.Context, owner *replica.Replica, digest string) {
	handled := digest
	previous := digest
	for pause := reloadPoll; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		began := time.Now()
		files, err := d.folder.read(d.dir)
		seen := files.Digest()
		if err != nil {
			seen = err.Error()
		}
		pause = max(reloadPoll, 20*time.Since(began)) // a large bundle must not keep a core busy
		if seen == previous && seen != handled {
			if d.reload(ctx, owner, files, err) {
				handled = seen
			} else {
				pause = 2 * time.Second
			}
		}
		previous = seen
	}
}

// reload returns false if the same files deserve another try.
func (d *dev) reload(ctx context.Context, owner *replica.Replica, files bundle.Files, err error) bool {
	var b *bundle.Bundle
	if err == nil {
		b, err = bundle.Check(files)
	}
	checked := err == nil
	if checked {
		b, err = d.install(ctx, owner, b)
	}
	// A root that passes alone is still refused if it breaks a folder that a team has applied.
	if !checked || isInvalidBundle(err) {
		d.aside.write(plainLines("Keeping the last good bundle, because:\n"+err.Error()) + "\n")
		return true
	}
	if err != nil {
		d.aside.linef("Reloading did not finish, and will be tried again: %v", err)
		return false
	}
	d.out.show(map[string]string{"bundle": b.Digest}, func() { d.out.linef("Reloaded: bundle %s is active.", b.Digest) })
	return true
}

func isInvalidBundle(err error) bool {
	refused := refusal.Of(err)
	return refused != nil && refused.Code == refusal.InvalidBundle
}
