package notify

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/receipts"
)

// audience holds the names of hooks by the state that they want, and then by their team. So an event
// costs the same however many other teams have hooks.
type audience map[string]map[string][]string

func audienceOf(hooks []*action.Hook) audience {
	a := audience{}
	for _, hook := range hooks {
		for _, state := range distinct(slices.Clone(hook.States)) {
			if a[state] == nil {
				a[state] = map[string][]string{}
			}
			a[state][hook.Team] = append(a[state][hook.Team], hook.Name)
		}
	}
	return a
}

// of lists the hooks that hear of a state of something that belongs to these teams: theirs and the root's.
func (a audience) of(state string, teams []string) (names []string) {
	for _, team := range distinct(slices.Clone(teams)) {
		names = append(names, a[state][team]...)
	}
	return append(names, a[state][""]...)
}

// hasTeams reports whether some team's hook wants a state.
func (a audience) hasTeams(state string) bool {
	for team := range a[state] {
		if team != "" {
			return true
		}
	}
	return false
}

// hears reports whether a hook may be told of what belongs to a team, or with the empty name to the root.
func hears(hook *action.Hook, team string) bool { return hook.Team == "" || hook.Team == team }

// teamsIn gives the team of a receipt's intent, or those of its batch's members that await approval.
func (s *Service) teamsIn(ctx context.Context, r *receipts.Receipt) ([]string, error) {
	switch {
	case ids.IsBatch(r.Chain):
		actions, err := s.Ledger.AwaitingActions(ctx, r.Chain)
		return s.teamsOf(actions), err
	case authority.BuiltIn(r.Action):
		// Its resource says which team it changes, and only its first receipt has that.
		requests, err := s.Ledger.Requests(ctx, []string{r.Chain})
		return []string{s.Authority.TeamOfRequest(requests[r.Chain])}, err
	}
	return s.teamsOf([]string{r.Action}), nil
}

// teamsOf gives the team of each action once. The root is among them, under the empty name, if it has one.
func (s *Service) teamsOf(actions []string) (teams []string) {
	for _, name := range actions {
		teams = append(teams, s.Authority.TeamOfName(name))
	}
	slices.Sort(teams)
	return slices.Compact(teams)
}
