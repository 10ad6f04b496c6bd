package cli

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/replica"
)

// followTeams makes tokens for the principals that teams bring in with `remit apply`, until ctx is done.
func (d *dev) followTeams(ctx context.Context, owner *replica.Replica) {
	ticks := time.NewTicker(reloadPoll)
	defer ticks.Stop()
	for handled := ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		active := owner.Authority.Bundle()
		if active.Teams == nil || active.Digest == handled {
			continue
		}
		handled = active.Digest
		if err := d.data.addTokens(ctx, owner, principalNames(active)); err != nil && ctx.Err() == nil {
			d.aside.linef("New principals have no tokens for --as: %v", err)
		}
	}
}

// addTokens passes over whoever has had a token, so that one which was revoked is not replaced.
func (d dataFolder) addTokens(ctx context.Context, owner *replica.Replica, principals []string) error {
	return d.exclusively(func() error {
		known, err := d.tokens()
		if err != nil {
			return err
		}
		return d.renewTokens(ctx, owner, slices.DeleteFunc(principals, func(name string) bool { return known[name] != "" }))
	})
}
