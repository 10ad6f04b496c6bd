package bundle

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/durations"
)

const (
	exposedFile    = "root.yaml"
	exposedHeading = "# What the root exposes to the team %s. Remit wrote this copy, and editing it changes nothing on the server.\n"
)

// mapping is YAML that is being written.
type mapping map[string]any

// with leaves out what is empty, which the loader would refuse.
func (m mapping) with(key string, value any, given bool) mapping {
	if given {
		m[key] = value
	}
	return m
}

// Expose gives a root that stands in for this one when a team checks and tests its folder: the team's own
// entry, the principals and units, the grants that reach the team, and package remit with what it reads.
func (b *Bundle) Expose(team string) (Files, error) {
	files, err := b.root.exposeRego()
	if err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(b.root.settingOf(team).declarations())
	files[exposedFile] = append(fmt.Appendf(nil, exposedHeading, team), text...)
	return files, err
}

func (b *Bundle) exposeRego() (Files, error) {
	source := b.loader().servedSource()
	files := Files{}
	for _, name := range b.program.GuardrailFiles() {
		files[name] = source.Rego[name]
	}
	data := source.Manifest.DataPaths(files).Pick(source.Data)
	if manifest := source.Manifest.ForOPA(files); manifest != nil {
		files[manifestFile] = manifest
	}
	// What has no plain file's name came from a data.json, and goes back into one.
	others := map[string]any{}
	values := map[string]any{}
	for name, value := range data {
		if validName.MatchString(name) && (name != "data" || !b.layout.asOPA) {
			values["data/"+name+".json"] = value
		} else {
			others[name] = value
			values["data.json"] = others
		}
	}
	for path, value := range values {
		text, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		files[path] = append(text, '\n')
	}
	return files, nil
}

func (s *setting) declarations() mapping {
	principals := mapping{}
	for id, p := range s.principals {
		principals[id] = mapping{"kind": p.Kind}.with("groups", p.Groups, len(p.Groups) > 0)
	}
	issuers := mapping{}
	for _, i := range s.issuers {
		issuers[i.Name] = mapping{"url": i.URL, "audience": i.Audience, "kind": i.Kind}.with("groups", i.Groups, i.Groups != "")
	}
	units := mapping{}
	for name, decimals := range s.units {
		units[name] = mapping{"decimals": decimals}
	}
	grants := mapping{}
	for _, grant := range s.grants {
		grants[grant.Name] = writeGrant(grant)
	}
	limits := mapping{"size": fmt.Sprintf("%dKiB", s.Limits.Size>>10), "files": s.Limits.Files}.
		with("rate", s.Limits.Rate, s.Limits.Rate > 0).
		with("in_flight", s.Limits.InFlight, s.Limits.InFlight > 0)
	team := mapping{"limits": limits}.
		with("secrets", s.Secrets, len(s.Secrets) > 0).
		with("addresses", s.Addresses, len(s.Addresses) > 0)
	return mapping{teamsKey: mapping{s.Team.Team: team}}.
		with("principals", principals, len(principals) > 0).
		with("issuers", issuers, len(issuers) > 0).
		with("units", units, len(units) > 0).
		with("grants", grants, len(grants) > 0)
}

func writeGrant(g authority.Grant) mapping {
	var budgets []mapping
	for _, b := range g.Budgets {
		budgets = append(budgets, writeBudget(b))
	}
	if g.Actions == nil {
		// Its other rights are over other teams' actions.
		g.Rights = slices.DeleteFunc(slices.Clone(g.Rights), concernsActions)
		g.Resources = nil
	}
	return mapping{"to": g.To, "rights": g.Rights}.
		with("teams", g.Teams, g.Teams != nil).
		with("actions", g.Actions, len(g.Actions) > 0).
		with("resources", g.Resources, len(g.Resources) > 0).
		with("purposes", g.Purposes, len(g.Purposes) > 0).
		with("max_amount", g.MaxAmount, len(g.MaxAmount) > 0).
		with("budgets", budgets, budgets != nil).
		with("expires", g.Expires.Format(time.RFC3339), !g.Expires.IsZero()).
		with("depth", g.Depth, g.Depth != authority.MaxDepth)
}

func writeBudget(b authority.Budget) mapping {
	m := mapping{}.
		with("unit", b.Unit, b.Unit != "").
		with("amount", b.Limit, b.Unit != "").
		with("count", b.Limit, b.Unit == "").
		with("per", b.Per, b.Per != "").
		with("rolling", durations.Format(b.Rolling), b.Rolling != 0).
		with("zone", b.Zone, b.Zone != "").
		with("each", b.Each, b.Each != "")
	if b.Over != nil {
		m["over"] = mapping{"group": b.Over.Group, "count": b.Over.Count}
	}
	return m
}
