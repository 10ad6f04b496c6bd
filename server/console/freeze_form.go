package console

import (
	"context"
	"maps"
	"path"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/authority"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// freezeForm is what the form for a new freeze offers.
type freezeForm struct {
	// Teams are those that the caller may freeze whole. OnlyTeams says that it may not freeze everything.
	Teams     []string
	OnlyTeams bool
	// These are suggested to someone who may freeze only teams.
	Principals, Actions, Targets []string
}

func (v *visit) freezeForm() freezeForm {
	teams := v.teamNames()
	for _, g := range v.grants {
		teams = append(teams, g.GetTeams()...)
	}
	slices.Sort(teams)
	teams = slices.Compact(teams)
	form := freezeForm{OnlyTeams: len(teams) > 0 && !v.holdsOver(authority.Freeze, "*")}
	form.Teams = slices.DeleteFunc(teams, func(team string) bool { return !v.holdsOver(authority.Freeze, authority.AllOfTeam(team)) })
	return form
}

// read makes the request of a form that was sent.
func (f freezeForm) read(v *visit) (*remitv1.FreezeRequest, error) {
	request := &remitv1.FreezeRequest{
		Principal: v.typed("principal"), Action: actionsOf(v.typed("team"), v.typed("action")), Target: v.typed("target"), Reason: v.typed("reason"),
	}
	narrowed := request.GetPrincipal()+request.GetAction()+request.GetTarget() != ""
	// A form that was left empty by mistake must not stop everything, nor a filled one stop less than was ticked.
	switch everything := v.PostForm.Has("everything"); {
	case f.OnlyTeams && !narrowed && !everything:
		return nil, invalid("either choose a team, or name a principal, an action or a target")
	case narrowed == everything:
		return nil, invalid("either tick Everything, or name a principal, an action or a target")
	}
	return request, nil
}

// maxSuggestedTeams is small, because each team's folder is read whole.
const maxSuggestedTeams = 3

// suggest adds the names that the form's teams declare. The form works without them.
func (c *console) suggest(ctx context.Context, form *freezeForm) {
	if !form.OnlyTeams || len(form.Teams) > maxSuggestedTeams {
		return
	}
	for _, team := range form.Teams {
		folder, _ := c.authority.GetBundle(ctx, &remitv1.GetBundleRequest{Team: team})
		for _, name := range slices.Sorted(maps.Keys(folder.GetFiles())) {
			var declared struct{ Principals, Actions, Targets map[string]yaml.Node }
			if path.Ext(name) != ".yaml" || yaml.Unmarshal(folder.GetFiles()[name], &declared) != nil {
				continue
			}
			form.Principals = append(form.Principals, namesOf(team, declared.Principals)...)
			form.Actions = append(form.Actions, namesOf(team, declared.Actions)...)
			form.Targets = append(form.Targets, namesOf(team, declared.Targets)...)
		}
	}
}

func namesOf(team string, section map[string]yaml.Node) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(section)), func(name string) bool { return !belongsTo(team, name) })
}
