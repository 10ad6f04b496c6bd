package outbox

import (
	"context"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
)

// Directory knows the principals of the active bundle.
type Directory interface {
	Sync(ctx context.Context) error
	Bundle() *bundle.Bundle
	Canonical(name string) string
}

// sender is a principal under the name that its outbox bears: its id, or an alias such as a former id.
type sender struct {
	id, name string
}

// senders says whose outboxes are read.
type senders struct {
	directory Directory
	patterns  []string
}

// names lists the outboxes to read.
func (s senders) names() []string {
	var names []string
	for id, p := range s.directory.Bundle().Principals {
		for _, name := range append([]string{id}, p.Aliases...) {
			if s.allow(p, name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// find says who speaks through the outbox of this name, if anyone may.
func (s senders) find(name string) (sender, bool) {
	p, declared := s.directory.Bundle().Principals[s.directory.Canonical(name)]
	if !declared || !s.allow(p, name) {
		return sender{}, false
	}
	return sender{id: p.ID, name: name}, true
}

// allow asks for both names, so that no bundle can point an open outbox at a principal that the operator
// left out. A wildcard never stands for a person.
func (s senders) allow(p authority.Principal, name string) bool {
	switch {
	case strings.HasPrefix(name, authority.SPIFFEScheme):
		return false
	case p.Kind == authority.Human:
		return slices.Contains(s.patterns, p.ID) && slices.Contains(s.patterns, name)
	}
	return authority.MatchAny(s.patterns, p.ID) && authority.MatchAny(s.patterns, name)
}
