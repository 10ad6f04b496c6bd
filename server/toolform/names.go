// Package toolform puts actions into the form that models' APIs take as tools: a plain name, and a simple schema.
package toolform

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// The strictest clients take only such names.
const maxName = 64

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// Claims counts, for each name, the tools of one list that could have it.
type Claims map[string]int

// Action is what a tool is named after.
type Action interface {
	GetName() string
	GetTeam() string
}

// Names gives the name of each action's tool, and adds the names of the root's to claims. A team's action
// gives way to those, and cannot ask for a name of another team's, so it renames no tool but its own team's.
func Names[A Action](actions []A, claims Claims) map[string]string {
	teams := Claims{}
	for _, a := range actions {
		if a.GetTeam() == "" {
			claims.add(a.GetName())
		} else {
			teams.add(stem(a))
		}
	}
	names := map[string]string{}
	for _, a := range actions {
		if a.GetTeam() == "" {
			names[a.GetName()] = claims.name(a.GetName())
			continue
		}
		name := teams.name(stem(a))
		for marks := ""; claims[name] > 0; marks += "." {
			name = markedName(stem(a) + marks)
		}
		names[a.GetName()] = name
	}
	return names
}

// stem spells a team's action so that the first _ of its tool's name ends the team. No team's name has capitals.
func stem(a Action) string {
	team := a.GetTeam()
	if !strings.Contains(team, "_") {
		return a.GetName()
	}
	return strings.ToUpper(strings.ReplaceAll(team, "_", "-")) + strings.TrimPrefix(a.GetName(), team)
}

// add claims the names that an action could have.
func (c Claims) add(action string) {
	c[plainName(action)]++
	c[markedName(action)]++
}

// name is that of an action's tool, once all the list's actions have been added. Of two actions with
// one plain name neither keeps it, so that a stale list cannot call the wrong one.
func (c Claims) name(action string) string {
	name := plainName(action)
	if c[name] > 1 || len(name) > maxName {
		return markedName(action)
	}
	return name
}

func plainName(name string) string { return notInName.ReplaceAllString(name, "_") }

func markedName(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.*s_%x", maxName-9, plainName(name), sum[:4])
}
