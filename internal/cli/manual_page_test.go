package cli

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// repository is the root of the checkout.
var repository = os.DirFS("../..")

// page is what one page of the manual tells its reader to do. docs/README.md describes the notation.
type page struct {
	path  string
	steps []step
	// continues is the page that the reader must have followed first, if any.
	continues string
	// notRun holds the reason for each block of commands that cannot run in a test.
	notRun []string
}

// step is a file to write, or a command with what it prints.
type step struct {
	// place is the page and line, for messages.
	place string

	file    string
	content string

	command string
	shown   string
	exit    int
}

var (
	// fenced finds a block with the paragraph's line before it, which may name a file or excuse the block.
	fenced    = regexp.MustCompile("(?m)^(?:(.*)\n\n)?```(\\w*)\n((?s:.*?))^```$")
	fileName  = regexp.MustCompile("^`([\\w/.-]+)`:$")
	excuse    = regexp.MustCompile(`^<!-- not run: (.+) -->$`)
	continues = regexp.MustCompile(`(?m)^<!-- continues: (\S+) -->$`)
	// prompted splits a console block's entry into its command, its output and its exit code.
	prompted = regexp.MustCompile(`^((?:.*\\\n)*.*)\n((?s:.*?))(?:\[exit (\d+)\]\n)?$`)
	// builds matches a block that only builds, installs, tests or measures the project, which a test cannot do in turn.
	builds = regexp.MustCompile(`^((go |\.ci/run|scripts/|pip install |npm install ).*\n)+$`)
	// dataFormats are the languages of blocks that hold no command.
	dataFormats = []string{"go", "json", "python", "rego", "sql", "text", "yaml"}
)

// readManual reads every Markdown page of the repository, by its path.
func readManual(t *testing.T) map[string]page {
	t.Helper()
	pages := map[string]page{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*.md", "examples/*/*.md"} {
		names, _ := fs.Glob(repository, pattern) // the patterns are well formed
		for _, name := range names {
			pages[name] = readPage(t, name)
		}
	}
	return pages
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	content, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	text := string(content)
	p := page{path: name}
	if earlier := continues.FindStringSubmatch(text); earlier != nil {
		p.continues = path.Join(path.Dir(name), earlier[1])
	}
	blocks := fenced.FindAllStringSubmatchIndex(text, -1)
	if fences := strings.Count(text, "```"); fences != 2*len(blocks) {
		t.Errorf("%s has a block that is indented or not closed", name)
	}
	for _, at := range blocks {
		place := name + ":" + strconv.Itoa(strings.Count(text[:at[4]], "\n")+1)
		before := text[max(at[2], 0):max(at[3], 0)]
		language := text[at[4]:at[5]]
		body := text[at[6]:at[7]]
		switch {
		case fileName.MatchString(before):
			p.steps = append(p.steps, step{place: place, file: strings.Trim(before, "`:"), content: body})
		case language == "console" && strings.HasPrefix(body, "$ "):
			p.steps = append(p.steps, commandsOf(place, body)...)
		case language == "sh" && excuse.MatchString(before):
			p.notRun = append(p.notRun, before)
		case language == "sh" && builds.MatchString(body):
		case !slices.Contains(dataFormats, language):
			t.Errorf("%s: nothing runs this block; make it a console block, or put <!-- not run: REASON --> before it", place)
		}
	}
	return p
}

func commandsOf(place, block string) []step {
	var steps []step
	for _, entry := range strings.Split("\n"+strings.TrimSuffix(block, "\n"), "\n$ ")[1:] {
		parts := prompted.FindStringSubmatch(entry + "\n")
		exit, _ := strconv.Atoi(parts[3]) // none means 0
		steps = append(steps, step{place: place, command: parts[1], shown: parts[2], exit: exit})
	}
	return steps
}

// walks returns the steps of each way through the manual: a page, after the pages that it continues.
// A page that another continues has no walk of its own, since that one covers it.
func walks(t *testing.T) map[string][]step {
	t.Helper()
	pages := readManual(t)
	all := map[string][]step{}
	for name, p := range pages {
		steps := p.steps
		for p.continues != "" {
			earlier, ok := pages[p.continues]
			if !ok || earlier.path == name {
				t.Fatalf("%s cannot continue %s", p.path, p.continues)
			}
			steps = slices.Concat(earlier.steps, steps)
			p = earlier
		}
		if len(steps) > 0 {
			all[name] = steps
		}
	}
	for _, p := range pages {
		delete(all, p.continues)
	}
	return all
}
