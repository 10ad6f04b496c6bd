package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/bundle"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// rootCopy is where a team's folder keeps what the root exposes. A bundle's reader skips dot folders.
const rootCopy = ".root"

// copyHeading is how a copy's root.yaml begins, after the byte order mark that some editors add.
var copyHeading = regexp.MustCompile(`^\x{FEFF}?# What the root exposes to the team ([a-z0-9_-]+)\. Remit wrote this copy`)

// copiedFor names the team for which Remit wrote a folder, or is empty if it is no such copy.
func copiedFor(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, "root.yaml")) // no file, no copy
	if found := copyHeading.FindSubmatch(text); found != nil {
		return string(found[1])
	}
	return ""
}

func bundleRootCommand() *cobra.Command {
	var team string
	cmd := remote(&cobra.Command{
		Use:   "root DIR --team TEAM",
		Short: "Write or refresh a team's copy of what the root exposes",
		Long: `Root writes DIR/.root: the team's limits, the principals, the grants that reach the team, and the guardrails
with their data. Commit it, and check and test need no server. It replaces an earlier copy whole.`,
		Example: "  remit bundle root . --team billing",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		if isRoot(args[0]) {
			return usagef("%s declares teams, so it is a root and not a team's folder; name the folder of %s", args[0], team)
		}
		active, err := s.Authority.GetBundle(ctx, &remitv1.GetBundleRequest{Team: team})
		if err != nil {
			return err
		}
		copied := filepath.Join(args[0], rootCopy)
		if err := replaceCopy(copied, active.GetRoot()); err != nil {
			return err
		}
		s.show(map[string]string{"digest": active.GetDigest(), "folder": copied}, func() {
			s.linef("Wrote what the root exposes to %s into %s.", team, copied)
		})
		return nil
	})
	addTeam(cmd, &team, teamFolderUsage)
	cobra.CheckErr(cmd.MarkFlagRequired("team"))
	return cmd
}

// isRoot reports whether a folder's files declare teams. With a copy in it, it would be taken for a team's.
func isRoot(dir string) bool {
	files, err := bundle.Read(dir)
	if err != nil {
		return false
	}
	root, err := bundle.Load(files.Split()[""])
	return err == nil && root.Teams != nil
}

// replaceCopy removes the old copy only once the new one is complete.
func replaceCopy(dir string, files bundle.Files) error {
	if len(files) == 0 {
		return errors.New("the server sent nothing of the root; it may be of a release that has no teams")
	}
	parent := filepath.Dir(dir)
	if err := cmp.Or(mayReplaceCopy(dir), os.MkdirAll(parent, 0o755)); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(parent, rootCopy)
	if err != nil {
		return fmt.Errorf("writing %s: %w", dir, err)
	}
	defer os.RemoveAll(draft)
	next := filepath.Join(draft, "next")
	if _, err := writeNew(next, files); err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return fmt.Errorf("removing the old copy: %w", err)
	}
	return os.Rename(next, dir)
}

// mayReplaceCopy refuses a link, a checkout, and whatever else Remit did not write.
func mayReplaceCopy(dir string) error {
	info, err := os.Lstat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir() || copiedFor(dir) == "" || exists(filepath.Join(dir, ".git")):
		return usagef("%s is not a copy that Remit wrote, so it was left as it is; move it away first", dir)
	}
	return nil
}
