// Package mcpdraft writes a bundle from the tools of an MCP server, and keeps it up to date. It does no I/O.
//
// Three keys of an action come from the server: description, params and resource. A record beside the bundle holds
// them as they were last drafted. So [Folder.Sync] can tell the server's changes from the operator's, and merges the two.
//
// Whatever the server said goes in through yamltext, so none of it can become a key, a comment or a variable.
package mcpdraft

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/rego"
)

// Draft is a new bundle.
type Draft struct {
	// Files holds the record too.
	Files bundle.Files
	// Actions names the action of each tool.
	Actions map[string]string
	// Loosened says where an action takes more than its tool's schema, and LeftOut which tools cannot be called.
	Loosened []string
	LeftOut  []string
}

// CheckTarget says why a bundle could not have a target, before its server is asked for anything.
func CheckTarget(target *mcpconn.Target) error {
	_, err := bundle.Check(skeleton(target))
	return err
}

// New drafts an action for each tool.
func New(target *mcpconn.Target, listed []*mcp.Tool) (*Draft, error) {
	if err := CheckTarget(target); err != nil {
		return nil, err
	}
	tools, leftOut, err := readTools(listed)
	if err != nil {
		return nil, err
	}
	d := &Draft{Files: skeleton(target), Actions: nameActions(tools, nil), LeftOut: leftOut}
	var actions []string
	for _, t := range tools {
		name := d.Actions[t.name]
		actions = append(actions, t.write(name, draftTarget, draftPolicy))
		for _, note := range t.Loosened {
			d.Loosened = append(d.Loosened, name+": "+note)
		}
	}
	first, rest := fillFile(actions, len(d.Files[mainFile]))
	if first != "" {
		d.Files[mainFile] = append(d.Files[mainFile], "\n"+actionsSection(first)...)
	}
	addFiles(d.Files, rest)
	maps.Copy(d.Files, rego.Library())
	d.Files[resourcesFile] = resourcesRego
	if err := check(d.Files); err != nil {
		return nil, fmt.Errorf("the draft does not pass its check:\n%w", err)
	}
	d.Files[RecordFile] = newRecord(draftTarget, tools).encode()
	return d, nil
}

var errNoTools = errors.New("the MCP server lists no tool that can be called")

// unusedFile gives stem.extension, or the same with a number.
func unusedFile(files bundle.Files, stem, extension string) string {
	taken := map[string]bool{}
	for name := range files {
		taken[strings.ToLower(name)] = true // to some file systems, case does not count
	}
	name := stem + extension
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
	return name
}
