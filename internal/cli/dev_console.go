package cli

import (
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/server/console"
)

// consoleLink signs in the first person who may approve, or else the first person. With no person, it
// leads to the sign-in page.
func (d *dev) consoleLink(publicURL string, b *bundle.Bundle) (person, link string) {
	people := slices.DeleteFunc(principalNames(b), func(name string) bool { return b.Principals[name].Kind != authority.Human })
	tokens, err := d.data.tokens()
	if err != nil || len(people) == 0 {
		return "", publicURL
	}
	person = people[max(0, slices.IndexFunc(people, func(name string) bool { return approves(b, name) }))]
	return person, console.Link(d.config.Keys, publicURL, tokens[person])
}

func approves(b *bundle.Bundle, name string) bool {
	for _, grant := range b.Grants {
		holds := grant.To == name || slices.ContainsFunc(b.Principals[name].Groups, func(group string) bool { return grant.To == authority.GroupPrefix+group })
		if holds && slices.Contains(grant.Rights, authority.Approve) {
			return true
		}
	}
	return false
}
