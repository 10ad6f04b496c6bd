package cli

import (
	"errors"
	"maps"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/bundle"
)

// nonEmpty is the value of a flag that narrows a command. A script's unset variable must not widen it.
type nonEmpty string

func (v *nonEmpty) String() string { return string(*v) }
func (v *nonEmpty) Type() string   { return "string" }

func (v *nonEmpty) Set(text string) error {
	if text == "" {
		return errors.New("it is empty; give it a value, or leave it out")
	}
	*v = nonEmpty(text)
	return nil
}

func addTeam(cmd *cobra.Command, team *string, usage string) {
	cmd.Flags().Var((*nonEmpty)(team), "team", usage)
}

const teamFolderUsage = "DIR is the folder of this `team`"

// folderFlags say whether a command's DIR is a whole bundle, or a team's folder under some root.
type folderFlags struct{ team, root string }

func (f *folderFlags) addTo(cmd *cobra.Command) *cobra.Command {
	addTeam(cmd, &f.team, teamFolderUsage)
	cmd.Flags().Var((*nonEmpty)(&f.root), "root", "with --team, the root's `folder` or a copy of it (default: DIR/"+rootCopy+")")
	return cmd
}

// load reads and checks a folder. For a team, it gives that team's focus, with no actions but its own.
func (f folderFlags) load(dir string) (*bundle.Bundle, error) {
	if f == (folderFlags{}) {
		return loadFolder(dir)
	}
	root, files, leftOut, err := f.readTeam(dir)
	if err != nil {
		return nil, err
	}
	b, err := bundle.CheckTeam(root, f.team, files)
	if err != nil {
		return nil, f.blameCopy(dir, root, problemsIn(dir, err, leftOut))
	}
	b.Warnings = append(b.Warnings, leftOut...)
	b.Actions = maps.Clone(b.Actions)
	for name := range b.Actions {
		if b.TeamOf(name) != f.team {
			delete(b.Actions, name)
		}
	}
	return b, nil
}

// blameCopy adds the remedy to a failure, if the folder's copy of the root is no good.
func (f folderFlags) blameCopy(dir string, root bundle.Files, failure error) error {
	if rootDir, _ := f.findRoot(dir); rootDir != filepath.Join(dir, rootCopy) {
		return failure
	}
	if b, err := bundle.Load(root); err == nil && b.CheckTeamName(f.team) == nil {
		return failure
	}
	return usagef("%w\nThe copy in %s is damaged or out of date; write it again with `%s`", failure, filepath.Join(dir, rootCopy), f.copyCommand(dir))
}

func (f folderFlags) copyCommand(dir string) string {
	return "remit bundle root " + shellWord(dir) + " --team " + shellWord(f.team)
}

// read gives the files of the whole bundle that a folder stands for, unchecked.
func (f folderFlags) read(dir string) (bundle.Files, error) {
	if f == (folderFlags{}) {
		files, _, err := readWhole(dir)
		return files, err
	}
	root, files, _, err := f.readTeam(dir)
	return bundle.Join(map[string]bundle.Files{"": root, f.team: files}), err
}

func (f folderFlags) readTeam(dir string) (root, files bundle.Files, leftOut bundle.Problems, err error) {
	files, leftOut, err = bundle.ReadWithWarnings(dir)
	if err != nil {
		return nil, nil, nil, usagef("%w", err)
	}
	rootDir, err := f.findRoot(dir)
	if err != nil {
		return nil, nil, nil, err
	}
	if owner := copiedFor(rootDir); owner != "" && owner != f.team {
		return nil, nil, nil, usagef("%s is the copy for the team %s, not %q; give --team %[2]s, or replace it with `%[4]s`", rootDir, owner, f.team, f.copyCommand(dir))
	}
	root, err = bundle.Read(rootDir)
	if err != nil {
		return nil, nil, nil, f.blameCopy(dir, nil, usagef("the root: %w", err))
	}
	return root.Split()[""], files, leftOut, nil
}

// findRoot gives the folder of the root under which a team's folder is judged.
func (f folderFlags) findRoot(dir string) (string, error) {
	switch {
	case f.team == "":
		return "", usagef("--root needs --team")
	case f.root != "":
		return f.root, nil
	}
	around := enclosing(dir)
	copied := filepath.Join(dir, rootCopy)
	switch {
	case around.team == f.team && (around.declared || !exists(copied)):
		return around.dir, nil
	case exists(copied):
		return copied, nil
	}
	return "", usagef("%s has no copy of what the root exposes; get one with `%s`, or name a checkout of the root with --root", dir, f.copyCommand(dir))
}

// enclosure is a whole bundle that has some folder as its teams/NAME.
type enclosure struct {
	dir, team string
	// declared says that its root loads, and declares the team.
	declared bool
}

// enclosing is zero if no bundle with teams lies around dir.
func enclosing(dir string) enclosure {
	absolute, err := filepath.Abs(dir)
	if err != nil || filepath.Base(filepath.Dir(absolute)) != "teams" {
		return enclosure{}
	}
	around := enclosure{dir: filepath.Dir(filepath.Dir(absolute)), team: filepath.Base(absolute)}
	files, err := bundle.Read(around.dir)
	parts := files.Split()
	if err != nil || parts[around.team] == nil || len(parts[""]) == 0 {
		return enclosure{}
	}
	root, err := bundle.Load(parts[""])
	around.declared = err == nil && root.CheckTeamName(around.team) == nil
	return around
}

// refusePart keeps a team's folder, or its copy of the root, from being taken for a whole bundle.
func refusePart(dir string) error {
	const advice = "%s is a team's folder, not a whole bundle; give --team %s"
	if copied := filepath.Join(dir, rootCopy); exists(copied) {
		team := copiedFor(copied)
		if team == "" {
			team = "NAME"
		}
		return usagef(advice+" (it has %s/)", dir, team, rootCopy)
	}
	if around := enclosing(dir); around.declared {
		return usagef(advice, dir, around.team)
	}
	if team := copiedFor(dir); team != "" {
		return usagef("%s is only a copy of what the root exposes to the team %s; name the team's folder, and give --team %[2]s", dir, team)
	}
	return nil
}

// changeFlags say which parts of the active bundle a change is for.
type changeFlags struct {
	team    string
	replace []string
}

func (f *changeFlags) addTo(cmd *cobra.Command, teamUsage string) {
	addTeam(cmd, &f.team, teamUsage)
	addReplaceTeam(cmd, &f.replace)
	cmd.MarkFlagsMutuallyExclusive("team", "replace-team")
}

func addReplaceTeam(cmd *cobra.Command, teams *[]string) {
	cmd.Flags().StringSliceVar(teams, "replace-team", nil, "with the root, also replace this `team`'s folder, or remove it if there is none in teams/; * is every team")
}

// readChange reads a folder to send. It leaves teams' folders for the server to judge, which alone knows
// the active root, and which of the folders it will keep.
func (s *session) readChange(dir string, f changeFlags) (bundle.Change, error) {
	change := bundle.Change{Team: f.team, Replace: f.replace}
	if err := refuseEmpty(s.cmd, "replace-team"); err != nil {
		return change, err
	}
	if f.team == "" {
		_, files, err := loadRoot(dir)
		change.Files = files
		return change, err
	}
	files, leftOut, err := bundle.ReadWithWarnings(dir)
	if err != nil {
		return change, usagef("%w", err)
	}
	s.aside().warnings(leftOut)
	change.Files = files
	return change, nil
}
