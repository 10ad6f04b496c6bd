package mcpdraft

import (
	"errors"
	"fmt"
	"strings"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/yamltext"
)

// shrinkUntilTaken is the last resort, for a schema that a bundle refuses although it has been adapted. Such a
// schema gets less and less room, so that what lies furthest from its top takes any value.
func shrinkUntilTaken(tools []*tool) error {
	for len(tools) > 0 {
		refused, err := refusedOf(tools)
		for _, t := range refused {
			if t.room == 0 {
				return fmt.Errorf("the tool %.128q cannot be drafted:\n%w", t.name, err)
			}
			const step = 8
			t.draft(t.room / step)
		}
		if err != nil && len(refused) == 0 {
			return fmt.Errorf("the tools do not fit into a bundle:\n%w", err)
		}
		tools = refused
	}
	return nil
}

// refusedOf loads all the tools at once. Each has a file to itself, so that a problem names its tool.
func refusedOf(tools []*tool) (refused []*tool, err error) {
	files := skeleton(&mcpconn.Target{Command: []string{"unused"}})
	byFile := map[string]*tool{}
	for i, t := range tools {
		name := fmt.Sprint("tool", i)
		trial := *t
		trial.Resource = `"unused"`
		file := name + ".yaml"
		files[file] = []byte(actionsSection(trial.write(name, draftTarget, draftPolicy)))
		byFile[file] = t
		if len(files[file]) > fullFile {
			refused = append(refused, t)
			delete(files, file)
		}
	}
	_, err = bundle.Load(files)
	for _, problem := range problemsOf(err) {
		if t := byFile[problem.File]; t != nil {
			refused = append(refused, t)
			delete(byFile, problem.File)
		}
	}
	return refused, err
}

func problemsOf(err error) bundle.Problems {
	problems, _ := errors.AsType[bundle.Problems](err)
	return problems
}

const notASecret = "# not a secret"

// check is bundle.Check for files that passed it until the server's words went in. A bundle takes some of those for
// credentials, such as an example of a URL in a field that is named env, so check marks their lines in the files.
func check(files bundle.Files) error {
	_, err := bundle.Check(files)
	lines := map[string][]int{}
	for _, problem := range problemsOf(err) {
		if strings.Contains(problem.Message, "`"+notASecret+"`") && !strings.HasSuffix(problem.File, ".rego") {
			lines[problem.File] = append(lines[problem.File], problem.Line)
		}
	}
	if len(lines) == 0 {
		return err
	}
	for name, numbers := range lines {
		file, err := yamltext.Parse(files[name])
		if err != nil {
			return err
		}
		var edits []yamltext.Edit
		for _, number := range numbers {
			edits = append(edits, file.EndLine(number, notASecret))
		}
		files[name], err = file.With(edits)
		if err != nil {
			return err
		}
	}
	_, err = bundle.Check(files)
	return err
}
