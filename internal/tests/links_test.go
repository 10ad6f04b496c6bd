package tests_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^```.*?^```$")
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// notInAnchor is what GitHub drops from a heading to make its anchor.
	notInAnchor = regexp.MustCompile(`[^\w -]`)
	link        = regexp.MustCompile(`\]\(([^):]+)\)`)
	// pointer is a page as source code names it, from the repository's root.
	pointer = regexp.MustCompile(`\b(docs/[\w/-]+\.md(?:#[\w-]+)?)`)
)

// sources returns the text of each file that may refer to the manual.
func sources(t *testing.T, root fs.FS) map[string]string {
	texts := map[string]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".remit", ".venv", ".pytest_cache", "node_modules", "testdata"}, entry.Name()):
			return fs.SkipDir
		case !slices.Contains([]string{".md", ".go", ".proto", ".yaml", ".html", ".rego"}, path.Ext(name)):
			return nil
		}
		text, err := fs.ReadFile(root, name)
		texts[name] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

func anchors(page string) []string {
	var all []string
	for _, found := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(found[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}

// references lists what a file refers to, each as a path from the root and perhaps an anchor.
func references(name, text string) []string {
	var all []string
	if path.Ext(name) != ".md" {
		return pointer.FindAllString(text, -1)
	}
	for _, found := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
		if strings.HasPrefix(found[1], "#") {
			all = append(all, name+found[1])
		} else {
			all = append(all, path.Join(path.Dir(name), found[1]))
		}
	}
	return all
}

func TestEveryLinkToTheManualOrFromItResolves(t *testing.T) {
	root := os.DirFS("../..")
	texts := sources(t, root)
	for name, text := range texts {
		for _, reference := range references(name, text) {
			file, anchor, hasAnchor := strings.Cut(reference, "#")
			if _, err := fs.Stat(root, file); err != nil {
				t.Errorf("%s refers to %s, which does not exist", name, file)
			} else if hasAnchor && !slices.Contains(anchors(texts[file]), anchor) {
				t.Errorf("%s refers to %s, and that page has no such heading", name, reference)
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	const index = "docs/README.md"
	texts := sources(t, os.DirFS("../.."))
	listed := references(index, texts[index])
	for name := range texts {
		if strings.HasPrefix(name, "docs/") && name != index && !slices.Contains(listed, name) {
			t.Errorf("%s does not list %s", index, name)
		}
	}
}
