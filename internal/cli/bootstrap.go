package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/suggest"
)

type bootstrapFlags struct {
	database  databaseFlags
	principal string
	ttl       span
}

func bootstrapCommand() *cobra.Command {
	var f bootstrapFlags
	cmd := &cobra.Command{
		Use:   "bootstrap [DIR] --principal PRINCIPAL",
		Short: "Install the first bundle and make the first token",
		Long: `Bootstrap works straight on the database, so it needs the key file and no token. It makes DIR the active
bundle and prints a new token for a principal, alone on standard output. Both get receipts.

It is also the way back in after every administrator's token is lost. Leave out DIR to keep the bundle.`,
		Example: "  export REMIT_TOKEN=$(remit bootstrap ./bundle --principal operator)",
		Args:    cobra.MaximumNArgs(1),
	}
	f.database.addTo(cmd.Flags())
	cmd.Flags().StringVar(&f.principal, "principal", "", "whom the token is for: a `principal` that may administer")
	cmd.Flags().Var(&f.ttl, "ttl", ttlUsage)
	cobra.CheckErr(cmd.MarkFlagRequired("principal"))
	return local(cmd, func(ctx context.Context, out *printer, args []string) error {
		return f.run(ctx, out, asideOf(cmd), args)
	})
}

func (f *bootstrapFlags) run(ctx context.Context, out, aside *printer, args []string) (err error) {
	var b *bundle.Bundle
	if len(args) == 1 {
		b, err = loadFolder(args[0])
		if err != nil {
			return err
		}
		if names := principalNames(b); !slices.Contains(names, f.principal) {
			return usagef("--principal: the bundle has no principal %q%s", f.principal, suggest.Hint(f.principal, names))
		}
	}
	owner, err := f.database.open(ctx)
	if err != nil {
		return err
	}
	defer owner.Close(ctx)
	var applied access.Applied
	if b != nil {
		applied, err = owner.Access.Install(ctx, b.Files)
		if err != nil {
			return err
		}
		aside.warnings(b.Warnings)
		aside.activated(applied.Digest, applied.Previous)
		if applied.Digest != b.Digest {
			aside.linef("The teams that have no folder in %s keep their active ones.", args[0])
		}
	}
	issued, err := owner.Access.IssueToken(ctx, f.principal, time.Duration(f.ttl))
	if err != nil {
		return err
	}
	switch who, err := owner.Authority.Caller(authority.Actor{ID: f.principal}); {
	case err == nil && who.Administers():
	case err == nil && len(who.Oversight().Administers) > 0:
		aside.linef("warning: %s administers only some teams, so this token cannot change the root", f.principal)
	default:
		aside.linef("warning: no live grant lets %s administer, so this token cannot apply bundles or make tokens", f.principal)
	}
	out.show(map[string]string{"digest": applied.Digest, "token": issued.Secret, "tokenId": issued.ID}, func() {
		aside.linef(newTokenNotice, issued.ID, f.principal)
		out.linef("%s", issued.Secret)
	})
	return nil
}
