package cli

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/topology/shape"
)

func selectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "select FILE",
		Short: "Rank the shapes that a team could take",
		Long: `FILE is YAML or JSON with shapes, layers or both: ratings of the work, for two separate models.
A sketch or a bundle with a profile serves too. Give an empty profile, {}, to see the inputs.

` + shape.Caveat,
		Example: "  remit topology select examples/reimbursement",
		Args:    cobra.ExactArgs(1),
	}
	which := addDesignFlags(cmd)
	return local(cmd, func(_ context.Context, out *printer, args []string) error {
		profile, err := readProfile(args[0], *which)
		if err != nil {
			return err
		}
		selection, err := shape.Select(profile)
		if err != nil {
			return usagef("%w", err)
		}
		out.show(selection, func() {
			out.ranking("Shapes", selection.Shapes)
			out.ranking("Layers", selection.Layers)
			out.linef("%s", selection.Note)
		})
		return nil
	})
}

func readProfile(path string, f designFlags) (profile shape.Profile, err error) {
	files, err := readFiles(path, f.folderFlags)
	if err != nil {
		return profile, usagef("%w", err)
	}
	if content, ok := files[filepath.Base(path)]; ok && !bundle.Declares(content, "topologies", "dependency_edges") {
		profile, err = bundle.Decode[shape.Profile](path, content)
		if err != nil {
			return profile, usagef("%w", err)
		}
		return profile, nil
	}
	found, err := readDesigns(path, f)
	if err != nil {
		return profile, err
	}
	d, err := found.only()
	if err != nil || d.profile == nil {
		return profile, err
	}
	return *d.profile, nil
}

func (p *printer) ranking(title string, result *shape.Result) {
	if result == nil {
		return
	}
	p.linef("%s", title)
	for _, rank := range result.Ranking {
		p.linef("%4d  %s", rank.Score, rank.Topology)
		for _, line := range [][2]string{
			{"for", strings.Join(rank.Reasons, ", ")}, {"against", strings.Join(rank.Cautions, ", ")},
			{"breaks on", rank.BreaksOn}, {"cheaper rival", rank.Rival},
		} {
			if line[1] != "" {
				p.linef("        %-14s %s", line[0], line[1])
			}
		}
	}
	for _, warning := range result.Warnings {
		p.linef("  warning %s: %s", warning.Code, warning.Message)
	}
	p.linef("")
}
