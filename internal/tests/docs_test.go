package tests_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestGuaranteesNameOnlyTestsThatExist(t *testing.T) {
	root := os.DirFS("../..")
	exists := map[string]bool{}
	declaration := regexp.MustCompile(`(?m)^func ((?:Test|Benchmark)\w+)\(`)
	err := fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(root, path)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			exists[string(match[1])] = true
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	page, err := fs.ReadFile(root, "docs/guarantees.md")
	if err != nil {
		t.Fatal(err)
	}
	named := regexp.MustCompile(`\b(?:Test|Benchmark)[A-Z]\w+`)
	for _, name := range named.FindAllString(string(page), -1) {
		if !exists[name] {
			t.Errorf("docs/guarantees.md names %s, and there is no such test", name)
		}
	}
	promises := regexp.MustCompile(`\n### P\d`).Split(string(page), -1)[1:]
	if len(promises) != 14 {
		t.Errorf("it states %d promises", len(promises))
	}
	for i, promise := range promises {
		if text, _, _ := strings.Cut(promise, "\n## "); !named.MatchString(text) {
			t.Errorf("no test holds P%d", i+1)
		}
	}
}
