package console

import (
	"maps"
	"regexp"
	"slices"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// linkPattern finds the links to one intent, run or bundle. A list's rows begin with their class, so they
// are passed over: the API lists only what the caller may see. Users' text cannot match, since its < is escaped.
var linkPattern = regexp.MustCompile(`<a href="/(?:(intents|runs)/([\w-]+)|(bundle)(?:\?digest=(\w*))?)[^"]*"`)

// maxRunLinks is the most runs that the API will look at.
const maxRunLinks = 10

// withoutDeadEnds leaves as plain text each link that would lead this person to a refusal. It works on
// the finished page, so that no template can forget it.
func (c *console) withoutDeadEnds(v *visit, html string) string {
	links := linkPattern.FindAllStringSubmatch(html, -1)
	if links == nil || v.caller == nil {
		return html
	}
	asked := map[string]map[string]bool{"intents": {}, "runs": {}, "bundle": {}}
	for _, link := range links {
		kind, name := linkTarget(link)
		asked[kind][name] = true
	}
	first := func(kind string, most int) []string {
		return slices.Sorted(maps.Keys(asked[kind]))[:min(len(asked[kind]), most)]
	}
	found, err := c.review.FilterVisible(v.Context(), &remitv1.FilterVisibleRequest{
		IntentIds: first("intents", maxAPIPage), Runs: first("runs", maxRunLinks), Bundles: first("bundle", maxAPIPage),
	})
	if err != nil {
		return html
	}
	visible := map[string][]string{"intents": found.GetIntentIds(), "runs": found.GetRuns(), "bundle": found.GetBundles()}
	return linkPattern.ReplaceAllStringFunc(html, func(start string) string {
		if kind, name := linkTarget(linkPattern.FindStringSubmatch(start)); !slices.Contains(visible[kind], name) {
			return "<a"
		}
		return start
	})
}

func linkTarget(match []string) (kind, name string) { return match[1] + match[3], match[2] + match[4] }
