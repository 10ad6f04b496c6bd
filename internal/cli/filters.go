package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/authority"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// filters are the flags that pick intents or receipts.
type filters struct {
	states                                      states
	action, resource, principal, approver, unit string
	team                                        string
	since, until                                moment
	least, most                                 bound
}

var filterFlags = []string{"state", "team", "action", "resource", "principal", "approver", "unit", "since", "until", "min-amount", "max-amount"}

func (f *filters) addFlags(cmd *cobra.Command, dated string) {
	flags := cmd.Flags()
	flags.Var(&f.states, "state", "only in these states")
	completeWith(cmd, "state", stateWords)
	flags.StringVar(&f.action, "action", "", "only of actions that match this `pattern`")
	flags.StringVar(&f.team, "team", "", "only of the actions of this `team`")
	flags.StringVar(&f.resource, "resource", "", "only on resources that match this `pattern`")
	flags.StringVar(&f.principal, "principal", "", "only by this `principal`")
	flags.StringVar(&f.approver, "approver", "", "only approved by this `principal`")
	flags.Var(&f.since, "since", "only "+dated+" from then on: a time, a day, or how long ago")
	flags.Var(&f.until, "until", "only "+dated+" before then")
	flags.Var(&f.least, "min-amount", "only with at least this amount, in minor units")
	flags.Var(&f.most, "max-amount", "only with at most this amount, in minor units")
	flags.StringVar(&f.unit, "unit", "", "only in this `unit`")
}

// check refuses the filters that would silently pick everything or nothing, and turns the team into a pattern.
func (f *filters) check(cmd *cobra.Command) (err error) {
	if f.since.at != nil && f.until.at != nil && !f.since.at.AsTime().Before(f.until.at.AsTime()) {
		return usagef("--until must be after --since")
	}
	if err := refuseEmpty(cmd, filterFlags...); err != nil {
		return err
	}
	f.action, err = actionsOfTeam(f.team, f.action)
	return err
}

func filtered(cmd *cobra.Command) bool { return slices.ContainsFunc(filterFlags, cmd.Flags().Changed) }

func (f *filters) pickByState(name string) bool {
	return f.states == nil || slices.ContainsFunc(f.states, func(state remitv1.State) bool { return stateName(state) == name })
}

// pickByRequest applies the filters that an intent's first receipt settles.
func (f *filters) pickByRequest(s *audit.Story) bool {
	matches := func(resource string) bool { return authority.Match(f.resource, resource) }
	return (f.action == "" || authority.Match(f.action, s.Action)) &&
		(f.resource == "" || slices.ContainsFunc(s.Resources, matches)) &&
		(f.unit == "" || f.unit == s.Unit) &&
		(f.since.at == nil || !s.ProposedAt.Before(f.since.at.AsTime())) &&
		(f.until.at == nil || s.ProposedAt.Before(f.until.at.AsTime())) &&
		(f.least.amount == nil || (s.Amount != nil && *s.Amount >= *f.least.amount)) &&
		(f.most.amount == nil || (s.Amount != nil && *s.Amount <= *f.most.amount))
}

// pickByName applies the rest. They wait for the export's end, since a later bundle may rename a principal.
func (f *filters) pickByName(last *authority.Graph, row answerRow) bool {
	among := func(wanted string, ids []string) bool {
		return wanted == "" || slices.ContainsFunc(ids, func(id string) bool { return last.Canonical(id) == last.Canonical(wanted) })
	}
	parties := append(authority.Lineage(row.Proposer), authority.Lineage(row.Executor)...)
	return among(f.principal, parties) && among(f.approver, row.Approvers)
}
