package bundle

import (
	"slices"
	"strconv"

	"github.com/remit/remit/internal/authority"
)

type principalSpec struct {
	Kind    authority.Kind `yaml:"kind,required"`
	Groups  []string       `yaml:"groups"`
	Aliases []string       `yaml:"aliases"`
}

func (l *loader) principals(declarations []*node) {
	taken := owners{}
	for _, n := range declarations {
		taken[n.name] = n.name
	}
	for _, n := range declarations {
		spec := decode[principalSpec](l, n)
		oneOf(l, n.at("kind"), "kind", spec.Kind, authority.Agent, authority.Human, authority.Service)
		for i, group := range spec.Groups {
			if !validName.MatchString(group) {
				l.errorf(n.at("groups."+strconv.Itoa(i)), nameRule)
			} else if l.inTeam() && l.claimant(group) != l.team.Team {
				l.errorf(n.at("groups."+strconv.Itoa(i)), "a team cannot add to the group %s; its principals may join only groups that begin with %q", group, l.team.Team+".")
			} else {
				l.checkOwnName(n.at("groups."+strconv.Itoa(i)), group)
			}
		}
		if at := n.child("aliases"); at != nil && l.inTeam() {
			l.errorf(at, "only the root declares aliases, since they say who signs in")
			spec.Aliases = nil
		}
		for i, alias := range spec.Aliases {
			l.refuseTeamsName(n.at("aliases."+strconv.Itoa(i)), alias)
		}
		groups := slices.Compact(slices.Sorted(slices.Values(spec.Groups)))
		l.bundle.Principals[n.name] = authority.Principal{ID: n.name, Kind: spec.Kind, Groups: groups, Aliases: l.aliases(n, spec.Aliases, taken)}
		l.groups = append(l.groups, groups...)
	}
	slices.Sort(l.groups)
	l.groups = slices.Compact(l.groups)
}
