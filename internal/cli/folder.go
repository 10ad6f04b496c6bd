package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/remit/remit/internal/bundle"
)

// loadFolder reads and checks the whole bundle in a folder.
func loadFolder(dir string) (*bundle.Bundle, error) {
	files, leftOut, err := readWhole(dir)
	if err != nil {
		return nil, err
	}
	b, err := bundle.Check(files)
	if err != nil {
		return nil, problemsIn(dir, err, leftOut)
	}
	b.Warnings = append(b.Warnings, leftOut...)
	return b, nil
}

// loadRoot checks only the root of the bundle in a folder. The files include the teams' folders.
func loadRoot(dir string) (*bundle.Bundle, bundle.Files, error) {
	files, leftOut, err := readWhole(dir)
	if err != nil {
		return nil, nil, err
	}
	root, err := bundle.Check(files.Split()[""])
	if err != nil {
		return nil, nil, problemsIn(dir, err, leftOut)
	}
	return root, files, nil
}

// readWhole reads a folder that must not be a team's.
func readWhole(dir string) (files bundle.Files, leftOut bundle.Problems, err error) {
	if err := refusePart(dir); err != nil {
		return nil, nil, err
	}
	files, leftOut, err = bundle.ReadWithWarnings(dir)
	if err != nil {
		return nil, nil, usagef("%w", err)
	}
	return files, leftOut, nil
}

func problemsIn(dir string, err error, leftOut bundle.Problems) error {
	if refusal, refused := errors.AsType[*bundle.Refusal](err); refused {
		refusal.Warnings = append(refusal.Warnings, leftOut...)
	}
	return usagef("the bundle in %s has problems:\n%w", dir, err)
}

func principalNames(b *bundle.Bundle) []string { return slices.Sorted(maps.Keys(b.Principals)) }

func (p *printer) warnings(problems bundle.Problems) {
	for _, problem := range problems {
		p.linef("warning: %s", problem)
	}
}

// writeNew writes files into dir, unless one of them is there already. No name can lead out of dir.
func writeNew(dir string, files map[string][]byte) (paths []string, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
		if _, err := root.Lstat(name); err == nil {
			return nil, usagef("%s exists, and nothing was written; name another folder", filepath.Join(dir, name))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("writing into %s: %w", dir, err)
		}
	}
	for _, name := range names {
		if err := cmp.Or(root.MkdirAll(filepath.Dir(name), 0o755), root.WriteFile(name, files[name], 0o644)); err != nil {
			return nil, fmt.Errorf("writing into %s: %w", dir, err)
		}
	}
	return paths, nil
}
