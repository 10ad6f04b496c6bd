//go:build integration

package console_test

import "testing"

func TestTeamsPagesInChromium(t *testing.T) {
	t.Parallel()
	s := newTeamsScene(t)
	newTab(t, s.Bed).walk([]stop{
		{name: "team-change", who: "billing-admin", path: pathOf(s.billing.change)},
		{name: "team-freeze", who: "billing-admin", path: "/freeze"},
		{name: "team-folder", who: "auditor", path: "/bundle?team=billing"},
		{name: "team-breaks", who: "auditor", path: "/breaks?team=billing"},
	})
}
