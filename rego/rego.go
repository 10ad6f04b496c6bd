// Package rego holds the Rego library and the starter bundles that `remit init` writes.
//
// The library is copied into a bundle and never linked in, so that no release changes what a stored bundle decides.
package rego

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/suggest"
)

//go:embed lib starters
var embedded embed.FS

// usual is the starter for someone who names none.
const usual = "payments"

// Starters lists the starters' names, the usual one first.
func Starters() []string {
	names := []string{usual}
	entries, _ := embedded.ReadDir("starters") // embedded, so it is there
	for _, entry := range entries {
		if entry.Name() != usual {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Starter returns a whole bundle, by slash paths within its folder.
func Starter(name string) (map[string][]byte, error) {
	if !slices.Contains(Starters(), name) {
		return nil, fmt.Errorf("no such starter %q%s", name, suggest.Hint(name, Starters()))
	}
	files := Library()
	maps.Copy(files, read("starters/"+name, "starters/"+name+"/"))
	return files, nil
}

// Library returns the library and its tests, by their paths within a bundle.
func Library() map[string][]byte { return read("lib", "") }

func read(root, trim string) map[string][]byte {
	files := map[string][]byte{}
	// What is embedded can be read.
	_ = fs.WalkDir(embedded, root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[strings.TrimPrefix(path, trim)], err = embedded.ReadFile(path)
		}
		return err
	})
	return files
}
