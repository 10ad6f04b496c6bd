package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
)

type checkReport struct {
	OK bool `json:"ok"`
	// Team is set if only its folder was checked. Digest is then that of the folder.
	Team       string                      `json:"team,omitempty"`
	Digest     string                      `json:"digest,omitempty"`
	Errors     bundle.Problems             `json:"errors"`
	Warnings   bundle.Problems             `json:"warnings"`
	Guarantees map[string]action.Guarantee `json:"guarantees"`
}

func checkCommand() *cobra.Command {
	var strict bool
	var folder folderFlags
	cmd := local(&cobra.Command{
		Use:   "check DIR",
		Short: "Find what is wrong with a bundle, with no server",
		Long: `Check reports every error and warning in a bundle, and says what Remit can promise about each action.
Apply and dev run the same check. It exits with 2 if there is an error, or under --strict a warning.`,
		Example: "  remit check ./bundle\n  remit check ./bundle --strict --json\n  remit check . --team billing",
		Args:    cobra.ExactArgs(1),
	}, func(_ context.Context, out *printer, args []string) error {
		r := check(args[0], folder)
		r.OK = len(r.Errors) == 0 && (!strict || len(r.Warnings) == 0)
		if out.show(r, func() { out.checkReport(args[0], r) }); !r.OK {
			return exit{code: exitUsage}
		}
		return nil
	})
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	return folder.addTo(cmd)
}

func check(dir string, folder folderFlags) checkReport {
	r := checkReport{Team: folder.team, Errors: bundle.Problems{}, Warnings: bundle.Problems{}, Guarantees: map[string]action.Guarantee{}}
	b, err := folder.load(dir)
	if refusal, ok := errors.AsType[*bundle.Refusal](err); ok {
		r.Errors = refusal.Errors
		r.Warnings = append(r.Warnings, refusal.Warnings...)
	} else if err != nil {
		r.Errors = bundle.Problems{{Message: err.Error()}}
	} else {
		r.Digest = b.Digest
		if folder.team != "" {
			r.Digest = b.Parts[folder.team]
		}
		r.Warnings = append(r.Warnings, b.Warnings...)
		for name, a := range b.Actions {
			r.Guarantees[name] = a.Guarantee()
		}
	}
	return r
}

func (p *printer) checkReport(dir string, r checkReport) {
	for _, name := range slices.Sorted(maps.Keys(r.Guarantees)) {
		p.linef("%s (%s)", name, r.Guarantees[name].Level)
		p.linef("  %s", r.Guarantees[name].Words)
	}
	if len(r.Guarantees) > 0 {
		p.linef("")
	}
	for _, problem := range r.Errors {
		p.linef("%s: error: %s", place(dir, problem.File, problem.Line), problem.Message)
	}
	for _, problem := range r.Warnings {
		p.linef("%s: warning: %s", place(dir, problem.File, problem.Line), problem.Message)
	}
	digest := " The bundle's digest is %s."
	if r.Team != "" {
		digest = " The folder's digest is %s."
	}
	p.linef("%s, %s.%s", counted(len(r.Errors), "error"), counted(len(r.Warnings), "warning"), optional(r.Digest, digest))
}

// place is a path that an editor can open from the folder in which the command ran.
func place(dir, file string, line int) string {
	path := cmp.Or(filepath.Join(dir, filepath.FromSlash(file)), ".")
	if line == 0 {
		return path
	}
	return fmt.Sprintf("%s:%d", path, line)
}
