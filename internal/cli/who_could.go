package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
)

// pastAuthority asks who could have acted at some time.
type pastAuthority struct {
	at     time.Time
	filter authority.GrantFilter
	// shown says that the export has a bundle by then.
	shown bool
	rows  []holdingRow
}

// holdingRow is one principal's hold on one grant.
type holdingRow struct {
	Principal string `json:"principal"`
	// Rights could be used then. Obstacle says why others of the grant could not.
	Rights    []authority.Right `json:"rights"`
	Grant     string            `json:"grant"`
	Through   []string          `json:"through,omitempty"`
	Actions   []string          `json:"actions,omitempty"`
	Resources []string          `json:"resources,omitempty"`
	Limits    string            `json:"limits,omitempty"`
	Obstacle  string            `json:"obstacle,omitempty"`
	Caveat    string            `json:"caveat,omitempty"`
}

func (v *verifying) whoCould() (question, error) {
	for _, name := range filterFlags {
		if v.cmd.Flags().Changed(name) && name != "action" && name != "resource" && name != "principal" {
			return nil, usagef("--authority-at takes --action, --resource and --principal, but not --%s", name)
		}
	}
	return &pastAuthority{at: v.authorityAt.at.AsTime(), filter: authority.GrantFilter{Principal: v.principal, Action: v.action, Resource: v.resource}}, nil
}

func (p *pastAuthority) close() {}

func (p *pastAuthority) listen(check *audit.Check) {
	check.At = p.at
	check.Then = func(g *authority.Graph, active *bundle.Bundle) {
		p.shown = true
		for _, grant := range g.Overview(p.filter, active.ActionTargets(), p.at) {
			for _, h := range grant.Holders {
				p.rows = append(p.rows, holdingRow{
					Principal: h.ID, Rights: append([]authority.Right{}, h.Rights...), Grant: grant.Name, Through: grant.Through, Actions: grant.Actions, Resources: grant.Resources,
					Limits: pastLimits(grant, active), Obstacle: obstacle(h),
				})
			}
		}
	}
}

func pastLimits(g authority.GrantStatus, active *bundle.Bundle) string {
	limits := []string{optional(commas(g.Purposes), "for %s")}
	for _, unit := range slices.Sorted(maps.Keys(g.MaxAmount)) {
		limits = append(limits, "up to "+active.Units.Format(g.MaxAmount[unit], unit)+" each")
	}
	for _, budget := range g.Budgets {
		limits = append(limits, budget.Describe(active.Units))
	}
	limits = append(limits, optional(second(g.Expires), "until %s"))
	return strings.Join(slices.DeleteFunc(limits, func(text string) bool { return text == "" }), "; ")
}

func obstacle(h authority.Holder) string {
	if h.LockedOut != nil {
		return h.LockedOut.Message
	}
	return joined(h.Freezes, func(r authority.Reason) string { return r.Message })
}

func (p *pastAuthority) lacks(f audit.Findings) error {
	until := f.AuthorityUntil
	if f.Complete {
		until = f.Latest
	}
	switch {
	case f.Lost > 0:
		return fmt.Errorf("it has lost %s, and changes of authority may be among those", counted(f.Lost, "receipt"))
	case until.IsZero():
		return errors.New("it withholds the authority chain")
	case p.at.After(until):
		return fmt.Errorf("it shows authority only until %s", until.Format(time.RFC3339Nano))
	}
	return nil
}

func (p *pastAuthority) print(out *sheet, _ audit.Findings, caveats []string) (string, error) {
	if !p.shown {
		return "", fmt.Errorf("the export shows no bundle that was active at %s", second(p.at))
	}
	out.header(strings.Fields("principal rights grant through actions resources limits obstacle caveat")...)
	slices.SortStableFunc(p.rows, func(a, b holdingRow) int { return strings.Compare(a.Principal, b.Principal) })
	for _, row := range p.rows {
		row.Caveat = commas(caveats)
		rights := joined(row.Rights, func(r authority.Right) string { return string(r) })
		out.row(row, row.Principal, rights, row.Grant, commas(row.Through), commas(row.Actions), commas(row.Resources), row.Limits, row.Obstacle, row.Caveat)
	}
	return "Those are the grants that were live at " + second(p.at) + "; policy and budgets might still have said no", out.end()
}
