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
			}
		}
		groups := slices.Compact(slices.Sorted(slices.Values(spec.Groups)))
		l.bundle.Principals[n.name] = authority.Principal{ID: n.name, Kind: spec.Kind, Groups: groups, Aliases: l.aliases(n, spec.Aliases, taken)}
		l.groups = append(l.groups, groups...)
	}
	slices.Sort(l.groups)
	l.groups = slices.Compact(l.groups)
}
