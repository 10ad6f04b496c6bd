package bundle

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/suggest"
)

// This file has the root's side of teams: its teams section, and the names that it leaves to them.

const (
	maxTeams = 500

	defaultTeamFiles = 500
	defaultTeamSize  = 2 << 20
	maxTeamSize      = 16 << 20
)

// Team is what the root says of one team.
type Team struct {
	connector.Bounds
	Limits TeamLimits
}

// TeamLimits keep one team from using up what all share.
type TeamLimits struct {
	// Size and Files bound its folder.
	Size  action.Bytes `yaml:"size,nonzero"`
	Files int          `yaml:"files,nonzero"`
	// Rate and InFlight bound its requests on each replica. Zero leaves that to the replica's own limits.
	Rate     int `yaml:"rate,nonzero"`
	InFlight int `yaml:"in_flight,nonzero"`
}

type teamSpec struct {
	Secrets   []string   `yaml:"secrets"`
	Addresses []string   `yaml:"addresses"`
	Limits    TeamLimits `yaml:"limits"`
}

// A team's name is also that of a folder, on systems that ignore case, and of a metric's label.
var validTeam = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,39}$`)

func (l *loader) teams(declarations []*node) {
	l.bundle.teamSet = authority.Teams{}
	if len(declarations) > maxTeams {
		l.errorf(declarations[maxTeams], "a bundle may have at most %d teams", maxTeams)
		return
	}
	for _, n := range declarations {
		if !validTeam.MatchString(n.name) || authority.BuiltIn(n.name+".") {
			l.errorf(n, "a team's name has 1 to 40 lower-case letters, digits, _ and -, begins with a letter, and is not remit")
		}
		var spec teamSpec
		if !n.null() {
			spec = decode[teamSpec](l, n)
		}
		l.checkPatterns(n.at("secrets"), spec.Secrets, connector.CheckSecretPattern)
		l.checkPatterns(n.at("addresses"), spec.Addresses, connector.CheckAddressPattern)
		team := Team{Bounds: connector.Bounds{Team: n.name, Secrets: spec.Secrets, Addresses: spec.Addresses}, Limits: l.teamLimits(n, spec.Limits)}
		l.bundle.Teams[n.name] = team
		l.bundle.teamSet[n.name] = true
	}
	for _, n := range declarations {
		l.reviewSharedSecrets(n)
	}
}

func (l *loader) checkPatterns(list *node, patterns []string, check func(string) error) {
	for i, pattern := range patterns {
		if err := check(pattern); err != nil {
			l.errorf(list.at(strconv.Itoa(i)), "%v", err)
		}
	}
}

func (l *loader) teamLimits(n *node, limits TeamLimits) TeamLimits {
	if limits.Size > maxTeamSize {
		l.errorf(n.at("limits.size"), "it may be at most %dMiB", maxTeamSize>>20)
	}
	if limits.Files > MaxFiles {
		l.errorf(n.at("limits.files"), "it may be at most %d", MaxFiles)
	}
	limits.Size = cmp.Or(limits.Size, defaultTeamSize)
	limits.Files = cmp.Or(limits.Files, defaultTeamFiles)
	return limits
}

// reviewSharedSecrets warns where one team's pattern takes in another's, as BILLING_* does BILLING_EU_*.
func (l *loader) reviewSharedSecrets(n *node) {
	for i, pattern := range l.bundle.Teams[n.name].Secrets {
		for _, other := range l.bundle.TeamNames() {
			if other != n.name && overlapAny([]string{pattern}, l.bundle.Teams[other].Secrets) {
				l.warnf(n.at("secrets."+strconv.Itoa(i)), "the team %s may read some of the same secrets; give each team a prefix that no other begins with", other)
				break
			}
		}
	}
}

// reviewRootSecret warns of a secret of the root's own targets that a team may read too.
func (l *loader) reviewRootSecret(n *node, reference string) {
	for _, name := range l.bundle.TeamNames() {
		if team := l.bundle.Teams[name]; team.AllowsSecret(reference) {
			l.warnf(n, "the team %s may read ${%s} too; narrow its secrets, or rename this one", name, reference)
			return
		}
	}
}

// TeamNames lists the teams, in order.
func (b *Bundle) TeamNames() []string { return slices.Sorted(maps.Keys(b.Teams)) }

// CheckTeamName says so if the root does not declare a team.
func (b *Bundle) CheckTeamName(team string) error {
	if _, declared := b.Teams[team]; !declared {
		return fmt.Errorf("the root declares no team %.64q%s", team, suggest.Hint(team, b.TeamNames()))
	}
	return nil
}

// TeamOf is the team that a name belongs to, or empty for the root.
func (b *Bundle) TeamOf(name string) string { return b.teamSet.Owner(name) }

// claimant is the team whose prefix a name or a pattern has, in any case.
func (l *loader) claimant(name string) string {
	prefix, _, dotted := strings.Cut(authority.FoldCase(name), ".")
	if _, isTeam := l.bundle.Teams[prefix]; !dotted || !isTeam {
		return ""
	}
	return prefix
}

// refuseTeamsName reports a principal, a group or a declaration that only another part may name.
func (l *loader) refuseTeamsName(at *node, name string) (refused bool) {
	team := l.claimant(name)
	if team == "" || team == l.team.Team {
		return false
	}
	l.errorf(at, "names that begin with %s. belong to the team %[1]s, and only its own folder may use them", team)
	return true
}
