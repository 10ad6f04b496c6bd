package bundle

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/identity"
	"github.com/remit/remit/internal/money"
)

// A team's folder is loaded as a bundle of its own, which begins with what the root exposes to it. It can
// therefore name nothing of another team's, nor a target, an action, a rule or data of the root's.

// setting is all that the loading of a team's folder knows of the root.
type setting struct {
	Team
	// teams has the other teams' names, and nothing else of theirs.
	teams      map[string]Team
	principals map[string]authority.Principal
	issuers    []identity.Issuer
	units      money.Units
	// grants are the root's that reach the team.
	grants     []authority.Grant
	guardrails guardrails
}

// rootOnly says why a team cannot have a section.
var rootOnly = map[string]string{
	teamsKey:    "teams",
	"issuers":   "issuers",
	"units":     "units",
	"witnesses": "witnesses",
	"changes":   "the rule on changes",
}

// costPerByte bounds what a folder takes once compiled, by its limit on size.
const costPerByte = 24

func (b *Bundle) settingOf(name string) *setting {
	s := &setting{Team: b.Teams[name], teams: b.Teams, principals: b.Principals, issuers: b.Issuers, units: b.Units, guardrails: b.guardrails}
	own := authority.AllOfTeam(name)
	for _, grant := range b.Grants {
		limited := slices.Contains(grant.Teams, name)
		grant.Actions = slices.DeleteFunc(slices.Clone(grant.Actions), func(pattern string) bool { return !overlap(pattern, own) })
		if limited {
			grant.Teams = []string{name}
		}
		if limited && slices.ContainsFunc(grant.Rights, func(r authority.Right) bool { return !concernsActions(r) }) || len(grant.Actions) > 0 {
			s.grants = append(s.grants, grant)
		}
	}
	return s
}

// compilesLike reports whether a folder that loads in both settings compiles to the same in each.
func (s *setting) compilesLike(other *setting, hasTopologies bool) bool {
	same := reflect.DeepEqual
	if !same(s.Bounds, other.Bounds) || !same(s.units, other.units) {
		return false
	}
	return !hasTopologies || same(s.principals, other.principals) && same(s.grants, other.grants)
}

// checksLike reports whether a folder has the same problems in both settings.
func (s *setting) checksLike(other *setting) bool {
	sameTeams := maps.EqualFunc(s.teams, other.teams, func(_, _ Team) bool { return true })
	return s.compilesLike(other, true) && s.Limits == other.Limits && sameTeams && reflect.DeepEqual(s.issuers, other.issuers) &&
		s.guardrails.digest() == other.guardrails.digest()
}

func (l *loader) inTeam() bool { return l.team.Team != "" }

// enter gives the loader of a team's folder what the root exposes.
func (l *loader) enter(s *setting) {
	l.team = s.Team
	l.rootGrants = s.grants
	l.rootProgram = s.guardrails.program
	l.bundle.Teams = s.teams
	l.bundle.Issuers = s.issuers
	l.bundle.Units = s.units
	maps.Copy(l.bundle.Principals, s.principals)
	for _, p := range s.principals {
		l.groups = append(l.groups, p.Groups...)
	}
}

// checkFolderSize comes before anything is parsed, so that a large folder is refused quickly.
func (s *setting) checkFolderSize(f Files) Problems {
	const raise = "; the root can raise limits.%s for the team, or long lists can be kept at a target and read as facts"
	var r report
	switch most := int(s.Limits.Size); {
	case len(f) > s.Limits.Files:
		r.fileError("", 0, "the folder has %d files, and the team's limit is %d"+raise, len(f), s.Limits.Files, "files")
	case f.size() > most:
		r.fileError("", 0, "the folder has %d KiB, and the team's limit is %d KiB"+raise, f.size()>>10+1, most>>10, "size")
	case f.Cost() > costPerByte*most:
		r.fileError("", 0, "the folder's lists are too long: compiled, it would take about %d KiB, and the team's limit allows %d KiB"+raise, f.Cost()>>10, costPerByte*most>>10, "size")
	}
	return r.errors
}

// checkOwnName holds a declaration, or a group that a principal joins, to its part's names.
func (l *loader) checkOwnName(at *node, name string) {
	if !l.inTeam() {
		l.refuseTeamsName(at, name)
		return
	}
	prefix := l.team.Team + "."
	switch rest, own := strings.CutPrefix(name, prefix); {
	case !own || rest == "":
		l.errorf(at, "whatever the team %s declares begins with %q; write %s", l.team.Team, prefix, prefix+strings.TrimPrefix(name, prefix))
	case strings.Contains(rest, "@"):
		l.errorf(at, "a team's names have no @; people with mail addresses are declared by the root, and a team can grant to them")
	}
}

// checkSecrets holds each ${NAME} and ${file:PATH} of a target to its part's secrets.
func (l *loader) checkSecrets(n *node) {
	for _, found := range connector.Substitution.FindAllStringSubmatch(n.text, -1) {
		switch reference := found[1]; {
		case !l.inTeam():
			l.reviewRootSecret(n, reference)
		case !l.team.AllowsSecret(reference):
			l.errorf(n, "the team %s may not read ${%s}; the root gives it the secrets %q", l.team.Team, reference, l.team.Secrets)
		}
	}
}
