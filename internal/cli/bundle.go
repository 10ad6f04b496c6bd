package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/filediff"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func bundleCommand() *cobra.Command {
	return family("bundle", "List, compare and fetch stored bundles", bundleListCommand(), bundleDiffCommand(), bundleGetCommand(), bundleRootCommand())
}

// latestActivation is nil if the filter matches none.
func (s *session) latestActivation(ctx context.Context, filter *remitv1.ListBundlesRequest) (*remitv1.Activation, error) {
	filter.PageSize = 1
	page, err := s.Authority.ListBundles(ctx, filter)
	if len(page.GetActivations()) == 0 {
		return nil, err
	}
	return page.GetActivations()[0], nil
}

func bundleListCommand() *cobra.Command {
	var limit uint
	var request remitv1.ListBundlesRequest
	cmd := remote(&cobra.Command{
		Use:     "list",
		Short:   "List the bundles that have been active, the present one first",
		Example: "  remit bundle list --as operator",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		history, next, err := collect(limit, func(size int32, token string) ([]*remitv1.Activation, string, error) {
			request.PageSize = size
			request.PageToken = token
			page, err := s.Authority.ListBundles(ctx, &request)
			return page.GetActivations(), page.GetNextPageToken(), err
		})
		if err != nil {
			return err
		}
		s.show(&remitv1.ListBundlesResponse{Activations: history, NextPageToken: next}, func() {
			list(s.printer, history, "No bundle has been applied.", []string{"DIGEST", "APPLIED", "BY", "APPROVED IN"}, func(a *remitv1.Activation) []string {
				return []string{a.GetDigest(), stamp(a.GetTime()), cmp.Or(a.GetAppliedBy(), "(the database's owner)"), a.GetIntentId()}
			})
			s.more(next)
		})
		return nil
	})
	addLimit(cmd, &limit, 20)
	addTeam(cmd, &request.Team, "only those that changed the folder of this `team`")
	cmd.Flags().BoolVar(&request.RootOnly, "root-only", false, "only those that changed the root's files")
	cmd.MarkFlagsMutuallyExclusive("team", "root-only")
	return cmd
}

// stored fetches a bundle, or a team's folder in it, by its digest or the beginning of that.
func (s *session) stored(ctx context.Context, digest, team string) (*remitv1.GetBundleResponse, error) {
	if digest == "" {
		return nil, usagef("the digest is empty; `remit bundle list` shows them")
	}
	return s.Authority.GetBundle(ctx, &remitv1.GetBundleRequest{Digest: digest, Team: team})
}

func bundleDiffCommand() *cobra.Command {
	var base, team string
	cmd := remote(&cobra.Command{
		Use:   "diff [DIGEST]",
		Short: "Show how a stored bundle's files differ from the active one's",
		Long: `Diff shows a bundle that was active, is shadowed or awaits approval. The beginning of its digest is enough.
With no digest, it shows what the active bundle changed.`,
		Example: "  remit bundle diff DIGEST --as approver-a\n  remit bundle diff --as operator",
		Args:    cobra.MaximumNArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		if err := refuseEmpty(s.cmd, "base"); err != nil {
			return err
		}
		active, err := s.Authority.GetBundle(ctx, &remitv1.GetBundleRequest{Team: team})
		if err != nil {
			return err
		}
		from, to, err := s.bundlesToCompare(ctx, active, base, team, args)
		if err != nil {
			return err
		}
		text := diffText(from, to)
		s.show(map[string]string{"active": active.GetDigest(), "base": from.GetDigest(), "digest": to.GetDigest(), "diff": text}, func() {
			if text == "" && from.GetActive() {
				s.linef("No line differs from the active bundle.")
			} else if text == "" {
				s.linef("No line differs from bundle %s.", short(from.GetDigest()))
			}
			for line := range strings.Lines(text) {
				s.linef("%s", strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
			}
		})
		return nil
	})
	cmd.Flags().StringVar(&base, "base", "", "compare with the bundle of this `digest` instead")
	addTeam(cmd, &team, "compare only the folder of this `team`; with no digest, show its latest change")
	return cmd
}

// bundlesToCompare fetches both whole, since the server's own diff has limits.
func (s *session) bundlesToCompare(ctx context.Context, active *remitv1.GetBundleResponse, base, team string, args []string) (from, to *remitv1.GetBundleResponse, err error) {
	from = active
	to = active
	if len(args) > 0 {
		to, err = s.stored(ctx, args[0], team)
	} else if base == "" {
		base, err = s.previousBundle(ctx, team)
	}
	if err == nil && base != "" {
		from, err = s.stored(ctx, base, team)
	}
	return from, to, err
}

// previousBundle is the one before the latest change of the bundle, or of a team's folder.
func (s *session) previousBundle(ctx context.Context, team string) (string, error) {
	latest, err := s.latestActivation(ctx, &remitv1.ListBundlesRequest{Team: team})
	switch {
	case err != nil || latest.GetPrevious() != "":
		return latest.GetPrevious(), err
	case team != "":
		return "", fmt.Errorf("the folder of %s has never changed, so there is nothing to compare it with", team)
	}
	return "", errors.New("the active bundle is the first, so there is nothing to compare it with")
}

func diffText(from, to *remitv1.GetBundleResponse) string {
	fromName := short(from.GetDigest())
	if from.GetActive() {
		fromName = "active"
	}
	var text strings.Builder
	for _, change := range filediff.Compare(from.GetFiles(), to.GetFiles(), filediff.Limits{}) {
		before := fromName + "/" + plain(change.Path)
		after := short(to.GetDigest()) + "/" + plain(change.Path)
		fmt.Fprintf(&text, "diff %[1]s %[2]s\n--- %[1]s\n+++ %[2]s\n%[3]s", before, after, change.Hunks)
	}
	return text.String()
}

func bundleGetCommand() *cobra.Command {
	var out, team string
	cmd := remote(&cobra.Command{
		Use:     "get [DIGEST] --out DIR",
		Short:   "Write a stored bundle, or the active one, into a new folder",
		Example: "  remit bundle get --out ./active --as operator\n  remit bundle get --out ./billing --team billing",
		Args:    cobra.MaximumNArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		b, err := s.Authority.GetBundle(ctx, &remitv1.GetBundleRequest{Digest: strings.Join(args, ""), Team: team})
		if err != nil {
			return err
		}
		files, err := s.withRootCopy(ctx, b, team)
		if err != nil {
			return err
		}
		// Files that were there already would become a part of the bundle.
		if err := os.Mkdir(out, 0o755); err != nil {
			return fmt.Errorf("writing the bundle into a new folder: %w", err)
		}
		if _, err := writeNew(out, files); err != nil {
			return err
		}
		s.show(map[string]string{"digest": b.GetDigest(), "folder": out}, func() {
			switch digest := short(b.GetDigest()); {
			case team == "":
				s.linef("Wrote bundle %s to %s.", digest, out)
			case len(b.GetFiles()) == 0:
				s.linef("The team %s has no folder in bundle %s. Wrote only %s.", team, digest, filepath.Join(out, rootCopy))
			default:
				s.linef("Wrote the folder of %s in bundle %s to %s, with the active root in %s.", team, digest, out, rootCopy)
			}
		})
		return nil
	})
	cmd.Flags().StringVar(&out, "out", "", "the `folder` to make")
	addTeam(cmd, &team, "only the folder of this `team`, with a copy of what the root exposes")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

// withRootCopy adds the active root to a team's folder, since that is the one under which it would be applied.
func (s *session) withRootCopy(ctx context.Context, b *remitv1.GetBundleResponse, team string) (files bundle.Files, err error) {
	files = bundle.Files{}
	maps.Copy(files, b.GetFiles())
	if team != "" && !b.GetActive() {
		b, err = s.Authority.GetBundle(ctx, &remitv1.GetBundleRequest{Team: team})
	}
	for name, content := range b.GetRoot() {
		files[rootCopy+"/"+name] = content
	}
	return files, err
}
