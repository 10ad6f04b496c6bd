package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/mcpdraft"
)

// mcpSync is one run of remit mcp sync.
type mcpSync struct {
	cmd           *cobra.Command
	target        string
	add, commands []string
	check, yes    bool
}

type syncReport struct {
	Target  string             `json:"target"`
	Changes []*mcpdraft.Change `json:"changes"`
	LeftOut []string           `json:"left_out"`
	// Files are those that were written.
	Files []string `json:"files"`
}

func mcpSyncCommand() *cobra.Command {
	s := &mcpSync{}
	s.cmd = local(&cobra.Command{
		Use:   "sync DIR",
		Short: "Show how an MCP server's tools have changed, and update the draft",
		Long: `Sync asks a bundle's MCP server for its tools, shows what has changed, and merges that into the folder.
Your edits stay, and a new tool's calls need an approval. At a terminal it asks before it writes, because
a dev server would serve the folder at once. Any other server changes only when you apply the bundle.`,
		Example: "  remit mcp sync ./bundle\n  remit mcp sync ./bundle --check --allow-command 'mcp-server-filesystem /srv/files'",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, out *printer, args []string) error { return s.run(ctx, out, args[0]) })
	flags := s.cmd.Flags()
	flags.BoolVar(&s.check, "check", false, "write nothing, and exit with 1 if the tools have changed")
	flags.BoolVar(&s.yes, "yes", false, "do not ask before writing")
	flags.StringVar(&s.target, "target", "", "the MCP target's `name`, if the bundle has several")
	flags.StringArrayVar(&s.add, "add", nil, "also draft an action for this `tool`, which has none")
	addAllowCommand(flags, &s.commands)
	return s.cmd
}

func (s *mcpSync) run(ctx context.Context, out *printer, dir string) error {
	// The teams' folders are theirs to edit.
	b, _, err := loadRoot(dir)
	if err != nil {
		return err
	}
	folder, err := s.open(b, dir)
	if err != nil {
		return usagef("%w", err)
	}
	tools, err := askForTools(ctx, folder.Target, s.commands)
	if err != nil {
		return err
	}
	update, err := folder.Sync(tools, s.add)
	if errors.Is(err, mcpdraft.ErrNoAction) {
		return usagef("%w", err)
	} else if err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	report := syncReport{Target: folder.Name, Changes: update.Changes, LeftOut: append([]string{}, update.LeftOut...), Files: []string{}}
	asks := !s.check && !s.yes && len(update.Files) > 0 && isTerminal(s.cmd.InOrStdin()) && isTerminal(s.cmd.ErrOrStderr())
	if asks {
		asideOf(s.cmd).toolChanges(report)
		if err := confirm(ctx, s.cmd, "Update the folder?", "--yes"); err != nil {
			return err
		}
	} else if !out.json {
		out.toolChanges(report)
	}
	if !s.check {
		report.Files, err = writeUpdate(dir, b, update)
		if err != nil {
			return err
		}
	}
	out.show(report, func() { out.syncOutcome(report) })
	if s.check && len(update.Changes) > 0 {
		return exit{code: exitError}
	}
	return nil
}

func (s *mcpSync) open(b *bundle.Bundle, dir string) (*mcpdraft.Folder, error) {
	record, err := readRecord(filepath.Join(dir, mcpdraft.RecordFile))
	if err != nil {
		return nil, err
	}
	folder, err := mcpdraft.Open(b, record, s.target)
	if err != nil {
		return nil, err
	}
	target := folder.Target
	allowed := connector.Secrets{Commands: s.commands}
	if target.URL == "" && allowed.AllowCommand(target.Command, slices.Collect(maps.Keys(target.Env))) != nil {
		return nil, fmt.Errorf("the target %s is a command; if it is safe to run, give --allow-command %s", folder.Name, shellWord(commandOf(target)))
	}
	return folder, nil
}

// readRecord gives nil if there is none.
func readRecord(path string) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	// One that is cut short here is refused as damaged.
	return io.ReadAll(io.LimitReader(file, mcpdraft.MaxRecordBytes))
}

// writeUpdate writes Rego first, so that no reload finds a new action without the rule that guards it, and the
// record last, so that a sync which is cut short can be run again.
func writeUpdate(dir string, before *bundle.Bundle, update *mcpdraft.Update) (written []string, err error) {
	now, err := bundle.Read(dir)
	if err != nil {
		return nil, err
	}
	if now.Split()[""].Digest() != before.Digest {
		return nil, fmt.Errorf("%s was edited meanwhile, and nothing was written; run this again", dir)
	}
	var rego, others []string
	for _, name := range slices.Sorted(maps.Keys(update.Files)) {
		if strings.HasSuffix(name, ".rego") {
			rego = append(rego, name)
		} else {
			others = append(others, name)
		}
	}
	files := maps.Clone(update.Files)
	if update.Record != nil {
		files[mcpdraft.RecordFile] = update.Record
		others = append(others, mcpdraft.RecordFile)
	}
	written = []string{}
	for _, name := range slices.Concat(rego, others) {
		path := filepath.Join(dir, name)
		if err := replaceWhole(path, files[name]); err != nil {
			return nil, fmt.Errorf("writing %s: %w", path, err)
		}
		written = append(written, path)
	}
	return written, nil
}

// replaceWhole changes a file all at once. It keeps the file's mode, and a link to it stays a link.
func replaceWhole(path string, content []byte) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
		path, err = filepath.EvalSymlinks(path)
		if err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	next, err := os.CreateTemp(filepath.Dir(path), ".remit")
	if err != nil {
		return err
	}
	defer os.Remove(next.Name())
	_, err = next.Write(content)
	if err := errors.Join(err, next.Chmod(mode), next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}

// toolChanges shows each text whole, since the end of a description may be what matters.
func (p *printer) toolChanges(report syncReport) {
	for _, change := range report.Changes {
		p.linef("%s: %s", shellWord(change.Tool), change.Kind)
		for _, difference := range change.Differences {
			p.linef("  %s", difference.Path)
			if difference.Before != nil {
				p.linef("    - %s", difference.Before)
			}
			if difference.After != nil {
				p.linef("    + %s", difference.After)
			}
		}
		for _, note := range change.Loosened {
			p.linef("  Loosened: %s", note)
		}
		for _, update := range change.Updates {
			p.linef("  Update: %s", update)
		}
		for _, conflict := range change.Conflicts {
			p.linef("  Conflict: %s", conflict)
		}
		p.linef("")
	}
	for _, problem := range report.LeftOut {
		p.linef("Left out %s", problem)
	}
}

func (p *printer) syncOutcome(report syncReport) {
	for _, path := range report.Files {
		p.linef("Wrote %s", path)
	}
	conflicts := 0
	for _, change := range report.Changes {
		conflicts += len(change.Conflicts)
	}
	switch {
	case len(report.Changes) == 0:
		p.linef("The server's tools have not changed.")
	case len(report.Files) == 0:
		p.linef("Changes: %d. Conflicts: %d. Nothing was written.", len(report.Changes), conflicts)
	default:
		p.linef("Changes: %d. Conflicts: %d. Read them before you apply the bundle.", len(report.Changes), conflicts)
	}
}
