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
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type bootstrapFlags struct {
	database  databaseFlags
	principal string
	ttl       span
	replace   []string
}

const keptFoldersHelp = "Teams keep their active folders. --replace-team T takes DIR/teams/T instead, or removes the folder if there is none."

func bootstrapCommand() *cobra.Command {
	var f bootstrapFlags
	cmd := &cobra.Command{
		Use:   "bootstrap [DIR] --principal PRINCIPAL",
		Short: "Install the first bundle and make the first token",
		Long: `Bootstrap works straight on the database, so it needs the key file and no token. It makes DIR the active
bundle and prints a new token for a principal, alone on standard output. Both get receipts.

It is also the way back in after every administrator's token is lost. Leave out DIR to keep the bundle.

` + keptFoldersHelp,
		Example: "  export REMIT_TOKEN=$(remit bootstrap ./bundle --principal operator)",
		Args:    cobra.MaximumNArgs(1),
	}
	f.database.addTo(cmd.Flags())
	cmd.Flags().StringVar(&f.principal, "principal", "", "whom the token is for: a `principal` that may administer")
	cmd.Flags().Var(&f.ttl, "ttl", ttlUsage)
	addReplaceTeam(cmd, &f.replace)
	cobra.CheckErr(cmd.MarkFlagRequired("principal"))
	return local(cmd, func(ctx context.Context, out *printer, args []string) error {
		if err := refuseEmpty(cmd, "replace-team"); err != nil {
			return err
		}
		return f.run(ctx, out, asideOf(cmd), args)
	})
}

func (f *bootstrapFlags) run(ctx context.Context, out, aside *printer, args []string) (err error) {
	change := bundle.Change{Replace: f.replace}
	var leftOut bundle.Problems
	if len(args) == 1 {
		change.Files, leftOut, err = f.read(args[0])
		if err != nil {
			return err
		}
	} else if len(f.replace) > 0 {
		return usagef("--replace-team needs DIR")
	}
	owner, err := f.database.open(ctx)
	if err != nil {
		return err
	}
	defer owner.Close(ctx)
	var applied access.Applied
	if len(args) == 1 {
		applied, err = owner.Access.InstallChange(ctx, change, f.mustHavePrincipal)
		if isInvalidBundle(err) {
			return usagef("the bundle in %s has problems:\n%w\n%s", args[0], err, keptFoldersHelp)
		} else if err != nil {
			return err
		}
		aside.warnings(slices.Concat(applied.Warnings, leftOut))
		aside.applied(change, &remitv1.ApplyBundleResponse{Digest: applied.Digest, Previous: applied.Previous})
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

// read checks only the root, since the active bundle decides which of the folders count.
func (f *bootstrapFlags) read(dir string) (files bundle.Files, leftOut bundle.Problems, err error) {
	files, leftOut, err = readWhole(dir)
	if err != nil {
		return nil, nil, err
	}
	root, err := bundle.Check(files.Split()[""])
	if err != nil {
		return nil, nil, problemsIn(dir, err, leftOut)
	}
	if root.TeamOf(f.principal) == "" {
		err = f.mustHavePrincipal(root)
	}
	return files, leftOut, err
}

func (f *bootstrapFlags) mustHavePrincipal(b *bundle.Bundle) error {
	if names := principalNames(b); !slices.Contains(names, f.principal) {
		return usagef("--principal: the bundle has no principal %q%s", f.principal, suggest.Hint(f.principal, names))
	}
	return nil
}
