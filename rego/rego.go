// Package rego holds the starter bundles that `remit init` writes, with their policies and tests.
package rego

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/remit/remit/internal/suggest"
)

//go:embed starters
var starters embed.FS

// usual is the starter for someone who names none.
const usual = "payments"

// Starters lists the starters' names, the usual one first.
func Starters() []string {
	names := []string{usual}
	entries, _ := starters.ReadDir("starters") // embedded, so it is there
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
	root, files := "starters/"+name, map[string][]byte{}
	err := fs.WalkDir(starters, root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[strings.TrimPrefix(path, root+"/")], err = starters.ReadFile(path)
		}
		return err
	})
	return files, err
}
