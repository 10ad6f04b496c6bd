package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"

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
	return remote(&cobra.Command{
		Use:     "diff DIGEST",
		Short:   "Show how a stored bundle's files differ from the active one's",
		Long:    "Diff shows a bundle that was active, is shadowed or awaits approval. The beginning of its digest is enough.",
		Example: "  remit bundle diff DIGEST --as approver-a",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		other, err := s.stored(ctx, args[0])
		if err != nil {
			return err
		}
		active, err := s.Authority.GetBundle(ctx, &remitv1.GetBundleRequest{})
		if err != nil {
			return err
		}
		var text strings.Builder
		both := map[string][]byte{}
		maps.Copy(both, active.GetFiles())
		maps.Copy(both, other.GetFiles())
		for _, name := range slices.Sorted(maps.Keys(both)) {
			text.Write(diff.Diff("active/"+plain(name), active.GetFiles()[name], short(other.GetDigest())+"/"+plain(name), other.GetFiles()[name]))
		}
		s.show(map[string]string{"active": active.GetDigest(), "digest": other.GetDigest(), "diff": text.String()}, func() {
			for line := range strings.Lines(cmp.Or(text.String(), "No line differs from the active bundle.")) {
				s.linef("%s", strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
			}
		})
		return nil
	})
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
