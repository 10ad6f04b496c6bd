package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit/remit/rego"
)

func initCommand() *cobra.Command {
	var template string
	cmd := local(&cobra.Command{
		Use:     "init DIR",
		Short:   "Write a starter bundle",
		Long:    "Init writes a bundle with its policy and tests into a folder. It overwrites nothing.",
		Example: "  remit init ./bundle",
		Args:    cobra.ExactArgs(1),
	}, func(_ context.Context, out *printer, args []string) error {
		files, err := rego.Starter(template)
		if err != nil {
			return usagef("--template: %w", err)
		}
		written, err := writeNew(args[0], files)
		if err != nil {
			return err
		}
		out.show(map[string][]string{"files": written}, func() {
			for _, path := range written {
				out.linef("Wrote %s", path)
			}
			out.linef("Serve it with: remit dev %s", shellWord(args[0]))
		})
		return nil
	})
	cmd.Flags().StringVar(&template, "template", rego.Starters()[0], "the starter's `name`: "+commas(rego.Starters()))
	return cmd
}

// writeNew writes files into dir, unless one of them is there already.
func writeNew(dir string, files map[string][]byte) (paths []string, err error) {
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		path := filepath.Join(dir, filepath.FromSlash(name))
		if _, err := os.Lstat(path); err == nil {
			return nil, usagef("%s exists, and nothing was written; name another folder", path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		paths = append(paths, path)
	}
	for i, path := range paths {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, files[names[i]], 0o644)); err != nil {
			return nil, fmt.Errorf("writing the starter: %w", err)
		}
	}
	return paths, nil
}
