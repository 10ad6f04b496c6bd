package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/receipts"
)

// Limits on a bundle.
const (
	MaxFiles     = 5000
	MaxFileBytes = 4 << 20
	MaxBytes     = 16 << 20

	maxEntries     = 50_000
	maxFolderDepth = 16
)

// Files holds a bundle's files by their slash paths within its folder.
type Files map[string][]byte

// Digest identifies the files by their names and bytes.
func (f Files) Digest() string { return receipts.BundleDigest(f) }

func (f Files) names() []string { return slices.Sorted(maps.Keys(f)) }

// role is what a file is to a bundle.
type role int

const (
	roleNone role = iota
	roleYAML
	roleRego
	roleData
	roleTest
)

func roleOf(name string) role {
	extension := strings.ToLower(path.Ext(name))
	isYAML := extension == ".yaml" || extension == ".yml"
	isRego := extension == ".rego"
	switch {
	case !isYAML && !isRego && extension != ".json" || slices.ContainsFunc(strings.Split(name, "/"), isLitter):
		return roleNone
	case strings.HasPrefix(name, "tests/") || strings.HasSuffix(strings.ToLower(name), "_test.rego"):
		return roleTest
	case isRego:
		return roleRego
	case strings.HasPrefix(name, "data/"):
		return roleData
	case isYAML:
		return roleYAML
	}
	return roleNone
}

func isLitter(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "#") || strings.HasPrefix(name, "~") ||
		name == "__MACOSX" || name == "node_modules"
}

// Read reads the YAML, Rego, data and tests in a folder. Whatever else lies there, such as a key, stays out of the bundle.
func Read(dir string) (Files, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("reading a bundle: %w", cmp.Or(err, fmt.Errorf("%s is a file; give the folder that holds it", dir)))
	}
	r := &reader{folder: os.DirFS(dir), files: Files{}}
	if err := r.walk(".", 0); err != nil {
		return nil, fmt.Errorf("reading the bundle in %s: %w", dir, err)
	}
	return r.files, nil
}

type reader struct {
	folder        fs.FS
	files         Files
	entries, size int
}

// walk follows links, since a policy that was silently skipped would deny nothing.
func (r *reader) walk(dir string, depth int) error {
	entries, err := fs.ReadDir(r.folder, dir)
	if err != nil {
		return err
	}
	r.entries += len(entries)
	if r.entries > maxEntries || depth > maxFolderDepth {
		return fmt.Errorf("it has more than %d entries or %d levels; keep the bundle in a folder of its own", maxEntries, maxFolderDepth)
	}
	for _, entry := range entries {
		if isLitter(entry.Name()) {
			continue
		}
		name := path.Join(dir, entry.Name())
		info, err := fs.Stat(r.folder, name)
		switch {
		case errors.Is(err, fs.ErrNotExist) && roleOf(name) == roleNone:
			continue
		case err != nil:
		case info.IsDir():
			err = r.walk(name, depth+1)
		case roleOf(name) != roleNone:
			err = r.add(name, info)
		case roleOf(strings.TrimSuffix(name, ".txt")) != roleNone:
			// Notepad adds this ending, and Explorer hides it.
			err = fmt.Errorf("%s ends in .txt, so it would be left out; rename it, or move it out of the folder", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) add(name string, info fs.FileInfo) (err error) {
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", name)
	}
	r.size += int(info.Size())
	if err := checkSize(name, int(info.Size()), len(r.files)+1, r.size); err != nil {
		return err
	}
	r.files[name], err = fs.ReadFile(r.folder, name)
	return err
}

func checkSize(name string, size, files, total int) error {
	switch {
	case size > MaxFileBytes:
		return fmt.Errorf("%s is larger than %d MiB; split it", name, MaxFileBytes>>20)
	case files > MaxFiles || total > MaxBytes:
		return fmt.Errorf("a bundle holds at most %d files and %d MiB", MaxFiles, MaxBytes>>20)
	}
	return nil
}

func (f Files) check() error {
	total := 0
	for _, name := range f.names() {
		total += len(f[name])
		if !fs.ValidPath(name) || strings.ContainsAny(name, "\\\x00") {
			return fmt.Errorf("%q is not a slash path inside the bundle's folder", name)
		}
		if err := checkSize(name, len(f[name]), len(f), total); err != nil {
			return err
		}
	}
	return nil
}
