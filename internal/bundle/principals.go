package bundle

import (
	"slices"
	"strconv"

	"github.com/remit/remit/internal/authority"
)

type principalSpec struct {
	Kind   authority.Kind `yaml:"kind,required"`
	Groups []string       `yaml:"groups"`
}

func (l *loader) principals(declarations []*node) {
	for _, n := range declarations {
		spec := decode[principalSpec](l, n)
		oneOf(l, n.at("kind"), "kind", spec.Kind, authority.Agent, authority.Human, authority.Service)
		for i, group := range spec.Groups {
			if !validName.MatchString(group) {
				l.errorf(n.at("groups."+strconv.Itoa(i)), nameRule)
			}
		}
		groups := slices.Compact(slices.Sorted(slices.Values(spec.Groups)))
		l.bundle.Principals[n.name] = authority.Principal{ID: n.name, Kind: spec.Kind, Groups: groups}
		l.groups = append(l.groups, groups...)
	}
	slices.Sort(l.groups)
	l.groups = slices.Compact(l.groups)
}
