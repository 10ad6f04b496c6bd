package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/topology"
)

func compileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compile DIR|SKETCH",
		Short: "Derive who may talk to whom, and what that puts at risk",
		Long: `Compiles a bundle's topologies and prints each one's edges, leakage, blast radius, ablation and bill.
For a one-file sketch it says what is still missing. With --json, each topology is one line.
Loading a bundle runs the same compiler, so one with an error here cannot be applied.`,
		Example: "  remit topology compile examples/reimbursement",
		Args:    cobra.ExactArgs(1),
	}
	which := addDesignFlags(cmd)
	return local(cmd, func(_ context.Context, out *printer, args []string) error {
		found, err := readDesigns(args[0], *which)
		if err != nil {
			return err
		}
		for _, d := range found.all {
			report := d.Report()
			out.show(report, func() { out.topology(report) })
		}
		return found.problems
	})
}

func (p *printer) topology(r topology.Report) {
	if len(r.Bill) == 0 {
		return // the task graph is broken, and the errors say how
	}
	dormant := len(slices.DeleteFunc(slices.Clone(r.Edges), func(e topology.Edge) bool { return !e.Dormant }))
	if r.Sketch {
		p.linef("%s, a sketch: %d tasks, %d dependencies; with an owner for each task, %d edges against %d in a full mesh",
			r.Topology, len(r.Tasks), len(r.Dependencies), len(r.Edges), r.Bill[2].Edges)
		p.part("Dependencies", dependencyRows(r))
		p.findings("Missing", r.Missing)
		p.findings("Warnings", r.Warnings)
		return
	}
	p.linef("%s: %d tasks, %d owners, %d dependencies, %d edges (%d dormant), against %d in a full mesh",
		r.Topology, len(r.Tasks), len(r.Owners), len(r.Dependencies), len(r.Edges), dormant, r.Bill[2].Edges)
	p.part("Edges", edgeRows(r))
	p.part("Leakage: rights held beyond effects", leakRows(r))
	p.part("Blast radius: each principal, if compromised, before policy", blastRows(r))
	p.part("Ablation: what is lost without each edge", ablationRows(r))
	p.part("Bill", billRows(r))
	p.findings("Warnings", r.Warnings)
	p.linef("")
}

// part prints a titled, indented table.
func (p *printer) part(title string, rows [][]string) {
	p.linef("")
	p.linef("%s", title)
	if len(rows) == 0 {
		rows = [][]string{{"none"}}
	}
	for i, row := range rows {
		rows[i] = append([]string{""}, row...)
	}
	p.table(rows)
}

func (p *printer) findings(title string, findings []topology.Finding) {
	var rows [][]string
	for _, f := range findings {
		rows = append(rows, []string{f.String()})
	}
	if len(rows) > 0 {
		p.part(title, rows)
	}
}

func dependencyRows(r topology.Report) (rows [][]string) {
	for _, d := range r.Dependencies {
		kind := string(d.Kind)
		if d.Optional {
			kind += ", optional"
		}
		rows = append(rows, []string{d.From + " > " + d.To, kind})
	}
	return rows
}

func edgeRows(r topology.Report) [][]string {
	if len(r.Edges) == 0 {
		return nil
	}
	rows := [][]string{{"FROM", "TO", "ARTEFACT", "BYTES", "MOST", "WITHIN", "ROUTE", "SERVES"}}
	for _, e := range r.Edges {
		size := strconv.Itoa(e.MaxBytes)
		if e.MaxBody > 0 {
			size += "+" + strconv.Itoa(e.MaxBody)
		}
		rows = append(rows, []string{some(e.From), some(e.To), e.Artefact, size, strconv.Itoa(e.Messages), e.Deadline.String(),
			cmp.Or(some(e.Routes), "-"), fmt.Sprintf("%s > %s (%s)", e.FromTask, e.ToTask, e.Kind)})
	}
	return rows
}

func leakRows(r topology.Report) (rows [][]string) {
	for _, leak := range r.Leakage {
		rows = append(rows, []string{leak.Principal, string(leak.Right), leak.Action, "through the grant " + leak.Grant})
	}
	return rows
}

func blastRows(r topology.Report) (rows [][]string) {
	for _, b := range r.BlastRadius {
		name := b.Principal
		add := func(label, text string) {
			if text != "" {
				rows = append(rows, []string{name, label, text})
				name = ""
			}
		}
		add("reads", some(b.Reads))
		add("sways", some(b.Sways))
		add("evidence", some(b.Evidence))
		for _, h := range b.Causes {
			add("may", fmt.Sprintf("%s %s on %s, %s", h.Right, h.Action, cmp.Or(some(h.Resources), "no resource"), cmp.Or(some(h.Limits), "with no limit of its own")))
		}
		if len(b.Causes) == 0 {
			add("may", "cause nothing")
		}
	}
	return rows
}

func ablationRows(r topology.Report) (rows [][]string) {
	for _, a := range r.Ablation {
		rows = append(rows, []string{a.From + " > " + a.To, cmp.Or(strings.Join(a.Lost, "; "), "nothing")})
	}
	return rows
}

func billRows(r topology.Report) [][]string {
	rows := [][]string{{""}, {"edges"}, {"unmanaged dependencies"}, {"leaked rights"}, {"messages, at worst"}, {"bytes, at worst"},
		{"longest path"}, {"correlated contestants"}, {"tasks redone after one failure"}}
	for _, b := range r.Bill {
		for i, cell := range []any{b.Design, b.Edges, b.Unmanaged, b.Leaked, b.Messages, b.Bytes, b.LongestPath, b.Correlated, b.Redone} {
			rows[i] = append(rows[i], fmt.Sprint(cell))
		}
	}
	return rows
}
