package bundle

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/receipts"
)

// Limits on a bundle.
const (
	MaxFiles = 5000
	// MaxFileBytes is for any file but data, which may take up the whole bundle.
	MaxFileBytes = 4 << 20
	// MaxBytes lets a bundle fit on one line of an export, in base64.
	MaxBytes = 23 << 20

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
	roleManifest
	// roleFolderData is a file outside data/ that OPA names after its folder.
	roleFolderData
)

const manifestFile = ".manifest"

// roleOf goes by the name alone, and so takes a data.yaml outside data/ for declarations. See layout.role.
func roleOf(name string) role {
	extension := strings.ToLower(path.Ext(name))
	isYAML := extension == ".yaml" || extension == ".yml"
	isRego := extension == ".rego"
	switch {
	case name == manifestFile:
		return roleManifest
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
	case hasOPADataName(name):
		return roleFolderData
	}
	return roleNone
}

func hasOPADataName(file string) bool {
	return slices.Contains([]string{"data.json", "data.yaml", "data.yml"}, path.Base(file))
}

func isLitter(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "#") || strings.HasPrefix(name, "~") ||
		name == "__MACOSX" || name == "node_modules"
}

func checkSize(name string, size, files, total int) error {
	isData := roleOf(name) == roleData || hasOPADataName(name)
	switch {
	case isData && size > MaxBytes:
		return fmt.Errorf("%s is larger than %d MiB; write it as JSON with no indentation, or keep it at a target and read it as a fact", name, MaxBytes>>20)
	case !isData && size > MaxFileBytes:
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

// checkWhole holds each part to the limits of a bundle, and all together to what fits on a line of an export.
func checkWhole(f Files, parts map[string]Files) Problems {
	for _, team := range slices.Sorted(maps.Keys(parts)) {
		if err := parts[team].check(); err != nil {
			return problemf(Folder(team), "%v", err)
		}
	}
	const perFile = 8
	names := 0
	for name := range f {
		names += len(name) + perFile
	}
	if len(parts) > 1 && f.size()+names > MaxBytes {
		return problemf("", "the root and all the teams' folders together hold at most %d MiB", MaxBytes>>20)
	}
	return nil
}

func (f Files) size() (bytes int) {
	for _, content := range f {
		bytes += len(content)
	}
	return bytes
}
