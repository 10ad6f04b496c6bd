package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/filediff"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func bundleCommand() *cobra.Command {
	return family("bundle", "List, compare and fetch stored bundles", bundleListCommand(), bundleDiffCommand(), bundleGetCommand())
}

func (s *session) activations(ctx context.Context, limit uint) ([]*remitv1.Activation, string, error) {
	return collect(limit, func(size int32, token string) ([]*remitv1.Activation, string, error) {
		page, err := s.Authority.ListBundles(ctx, &remitv1.ListBundlesRequest{PageSize: size, PageToken: token})
		return page.GetActivations(), page.GetNextPageToken(), err
	})
}

func bundleListCommand() *cobra.Command {
	var limit uint
	cmd := remote(&cobra.Command{
		Use:     "list",
		Short:   "List the bundles that have been active, the present one first",
		Example: "  remit bundle list --as operator",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		history, next, err := s.activations(ctx, limit)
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
	return cmd
}

// stored fetches a bundle by its digest, or the beginning of it.
func (s *session) stored(ctx context.Context, digest string) (*remitv1.GetBundleResponse, error) {
	if digest == "" {
		return nil, usagef("the digest is empty; `remit bundle list` shows them")
	}
	return s.Authority.GetBundle(ctx, &remitv1.GetBundleRequest{Digest: digest})
}

func bundleDiffCommand() *cobra.Command {
	var base string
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
		active, err := s.Authority.GetBundle(ctx, &remitv1.GetBundleRequest{})
		if err != nil {
			return err
		}
		from, to, err := s.bundlesToCompare(ctx, active, base, args)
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
	return cmd
}

// bundlesToCompare fetches both whole, since the server's own diff has limits.
func (s *session) bundlesToCompare(ctx context.Context, active *remitv1.GetBundleResponse, base string, args []string) (from, to *remitv1.GetBundleResponse, err error) {
	from = active
	to = active
	if len(args) > 0 {
		to, err = s.stored(ctx, args[0])
	} else if base == "" {
		base, err = s.previousBundle(ctx)
	}
	if err == nil && base != "" {
		from, err = s.stored(ctx, base)
	}
	return from, to, err
}

func (s *session) previousBundle(ctx context.Context) (string, error) {
	history, _, err := s.activations(ctx, 2)
	if err != nil {
		return "", err
	}
	if len(history) < 2 {
		return "", errors.New("the active bundle is the first, so there is nothing to compare it with")
	}
	return history[1].GetDigest(), nil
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
	var out string
	cmd := remote(&cobra.Command{
		Use:     "get [DIGEST] --out DIR",
		Short:   "Write a stored bundle, or the active one, into a new folder",
		Example: "  remit bundle get --out ./active --as operator",
		Args:    cobra.MaximumNArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		b, err := s.Authority.GetBundle(ctx, &remitv1.GetBundleRequest{Digest: strings.Join(args, "")})
		if err != nil {
			return err
		}
		// Files that were there already would become a part of the bundle.
		if err := os.Mkdir(out, 0o755); err != nil {
			return fmt.Errorf("writing the bundle into a new folder: %w", err)
		}
		if _, err := writeNew(out, b.GetFiles()); err != nil {
			return err
		}
		s.show(map[string]string{"digest": b.GetDigest(), "folder": out}, func() { s.linef("Wrote bundle %s to %s.", short(b.GetDigest()), out) })
		return nil
	})
	cmd.Flags().StringVar(&out, "out", "", "the `folder` to make")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}
