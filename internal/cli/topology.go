package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/internal/topology/draw"
	"github.com/remit/remit/internal/topology/shape"
)

func topologyCommand() *cobra.Command {
	return family("topology", "Choose, compile and draw a team's graphs", selectCommand(), compileCommand(), drawCommand())
}

// design is one topology, from a bundle or a sketch.
type design struct {
	*topology.Plan
	profile *shape.Profile
}

// designs is what a path holds.
type designs struct {
	all []design
	// problems are all of a bundle's errors, its topologies' among them.
	problems error
}

// designFlags say which of a path's topologies are meant.
type designFlags struct {
	folderFlags
	name string
}

func addDesignFlags(cmd *cobra.Command) *designFlags {
	f := &designFlags{}
	cmd.Flags().StringVar(&f.name, "topology", "", "which `topology`, if the bundle has several")
	f.addTo(cmd)
	return f
}

// readDesigns takes a bundle's folder, one YAML file of a bundle, or a sketch.
func readDesigns(path string, f designFlags) (designs, error) {
	files, err := readFiles(path, f.folderFlags)
	if err != nil {
		return designs{}, usagef("%w", err)
	}
	if content, ok := files[filepath.Base(path)]; ok && isSketch(content) {
		return readSketch(path, content)
	}
	topologies, problems := bundle.Draft(files)
	if f.team != "" {
		maps.DeleteFunc(topologies, func(name string, _ *bundle.Topology) bool { return !strings.HasPrefix(name, f.team+".") })
		if own := problems.Within(f.team); own != nil {
			problems = own
		}
	}
	var found designs
	if len(problems) > 0 {
		found.problems = problems
	}
	names := slices.Sorted(maps.Keys(topologies))
	for _, each := range names {
		if f.name == "" || f.name == each {
			found.all = append(found.all, design{topologies[each].Plan, topologies[each].Profile})
		}
	}
	switch {
	case len(found.all) > 0:
		return found, nil
	case found.problems != nil:
		return found, found.problems
	case len(names) > 0:
		return found, usagef("%s has no topology %q; it has %s", path, f.name, strings.Join(names, ", "))
	}
	return found, usagef("%s declares no topology; add one under topologies, or give a sketch with dependency_edges", path)
}

func readFiles(path string, folder folderFlags) (bundle.Files, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir() || folder != (folderFlags{}):
		return folder.read(path)
	case info.Size() > bundle.MaxFileBytes:
		return nil, fmt.Errorf("%s is larger than %d MiB", path, bundle.MaxFileBytes>>20)
	}
	content, err := os.ReadFile(path)
	return bundle.Files{filepath.Base(path): content}, err
}

// isSketch takes any file that is not part of a bundle for a sketch, so that its errors are about that.
func isSketch(content []byte) bool {
	return !bundle.Declares(content, "topologies", "principals", "artefacts", "actions", "targets", "grants")
}

func readSketch(path string, content []byte) (designs, error) {
	sketch, err := bundle.Decode[topology.Sketch](path, content)
	if err != nil {
		return designs{}, usagef("%w", err)
	}
	d := design{Plan: topology.CompileSketch(sketch)}
	if sketch.Profile != nil {
		d.profile = &shape.Profile{Layers: sketch.Profile}
	}
	var problems []error
	for _, f := range d.Findings {
		if f.Severity == topology.Error {
			problems = append(problems, fmt.Errorf("%s: %s", path, f))
		}
	}
	return designs{[]design{d}, errors.Join(problems...)}, nil
}

// only is for the commands that take one topology at a time.
func (d designs) only() (design, error) {
	if len(d.all) > 1 {
		var names []string
		for _, each := range d.all {
			names = append(names, each.Name)
		}
		return design{}, usagef("choose one of %s with --topology", strings.Join(names, ", "))
	}
	return d.all[0], nil
}

func drawCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "draw DIR|SKETCH",
		Short: "Draw the task, communication and authority graphs",
		Long: `Draws three panels, never one merged graph. Dormant tasks and edges are dashed, and a leaked
right is red. The SVG needs no other program.`,
		Example: "  remit topology draw examples/reimbursement --out graphs.svg",
		Args:    cobra.ExactArgs(1),
	}
	which := addDesignFlags(cmd)
	format := cmd.Flags().String("format", "", "mermaid, dot or svg (default: by the ending of --out, or else mermaid)")
	file := cmd.Flags().String("out", "", "write to this `file`")
	return local(cmd, func(_ context.Context, out *printer, args []string) error {
		found, err := readDesigns(args[0], *which)
		if err != nil {
			return err
		}
		d, err := found.only()
		if err != nil {
			return err
		}
		if *format == "" {
			*format = formatOf(*file)
		}
		picture, err := draw.Render(d.Plan, strings.ToLower(*format))
		switch {
		case err != nil:
			return usagef("%w", err)
		case *file != "":
			err = os.WriteFile(*file, []byte(picture), 0o666)
		default:
			out.show(map[string]string{"format": *format, "picture": picture}, func() { out.write(picture) })
		}
		return errors.Join(err, found.problems)
	})
}

func formatOf(file string) string {
	switch ending := strings.ToLower(strings.TrimPrefix(filepath.Ext(file), ".")); ending {
	case "", "mmd", "md", "txt":
		return "mermaid"
	case "gv":
		return "dot"
	default:
		return ending
	}
}
