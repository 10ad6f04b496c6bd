package cli

import (
	"cmp"
	"strings"

	"github.com/remit/remit/internal/authority"
)

// actionsOfTeam gives the pattern that --team and --action mean together. Either may be empty.
func actionsOfTeam(team, action string) (string, error) {
	switch {
	case team == "":
		return action, nil
	case strings.ContainsAny(team, "*."):
		return "", usagef("--team takes one team's name, and %q is not one", team)
	case action != "" && !strings.HasPrefix(action, team+"."):
		return "", usagef("with --team %s, --action must begin with %[1]s.", team)
	}
	return cmp.Or(action, authority.AllOfTeam(team)), nil
}
