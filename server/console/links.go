package console

import (
	"html"
	"maps"
	"net/url"
	"regexp"
	"slices"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// linkPattern finds the links to one intent, run or bundle. A list's rows begin with their class, so they
// are passed over: the API lists only what the caller may see. Users' text cannot match, since its < is escaped.
var linkPattern = regexp.MustCompile(`<a href="/(?:(intents|runs)/([\w-]+)|(bundle)(?:\?([^"]*))?)[^"]*"`)

// maxRunLinks is the most runs that the API will look at.
const maxRunLinks = 10

// withoutDeadEnds leaves as plain text each link that would lead this person to a refusal. It works on
// the finished page, so that no template can forget it.
func (c *console) withoutDeadEnds(v *visit, page string) string {
	links := linkPattern.FindAllStringSubmatch(page, -1)
	if links == nil || v.caller == nil {
		return page
	}
	asked := map[string]map[string]bool{"intents": {}, "runs": {}, "bundle": {}}
	for _, link := range links {
		to := targetOf(link)
		asked[to.kind][to.name] = true
	}
	first := func(kind string, most int) []string {
		return slices.Sorted(maps.Keys(asked[kind]))[:min(len(asked[kind]), most)]
	}
	found, err := c.review.FilterVisible(v.Context(), &remitv1.FilterVisibleRequest{
		IntentIds: first("intents", maxAPIPage), Runs: first("runs", maxRunLinks), Bundles: first("bundle", maxAPIPage),
	})
	if err != nil {
		return page
	}
	visible := map[string][]string{"intents": found.GetIntentIds(), "runs": found.GetRuns(), "bundle": found.GetBundles()}
	folders := v.teamNames()
	return linkPattern.ReplaceAllStringFunc(page, func(start string) string {
		to := targetOf(linkPattern.FindStringSubmatch(start))
		if !slices.Contains(visible[to.kind], to.name) && !slices.Contains(folders, to.team) {
			return "<a"
		}
		return start
	})
}

// linkTarget has a team if it is one folder of a bundle.
type linkTarget struct{ kind, name, team string }

func targetOf(match []string) linkTarget {
	if match[3] == "" {
		return linkTarget{kind: match[1], name: match[2]}
	}
	query, _ := url.ParseQuery(html.UnescapeString(match[4])) // the templates wrote it
	return linkTarget{kind: match[3], name: query.Get("digest"), team: query.Get("team")}
}
