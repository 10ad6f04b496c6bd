package console

import (
	"slices"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// frame is a page with what surrounds it.
type frame struct {
	page
	Caller  *remitv1.GetCallerResponse
	Links   []link
	Freezes []*remitv1.Freeze
}

type link struct {
	Name, Path, Key, Badge string
	hidden                 bool
}

func (c *console) frame(v *visit, p page) frame {
	if v.caller == nil {
		return frame{page: p}
	}
	queues, _ := c.review.CountQueues(v.Context(), &remitv1.CountQueuesRequest{}) // the badges show a failure
	links := []link{
		{Name: "Inbox", Path: "/", Key: "i", Badge: badge(inboxLength(queues))},
		{Name: "Escalated", Path: "/escalated", Key: "e", Badge: badge(queues.GetEscalated())},
		{Name: "Breaks", Path: "/breaks", Key: "x", Badge: badge(queues.GetBreaks())},
		{Name: "Search", Path: "/search", Key: "s"},
		{Name: "Budgets", Path: "/budgets", Key: "b"},
		{Name: "Outcomes", Path: "/outcomes", Key: "o", hidden: !v.caller.GetInspectsAll() && v.inspectedTeams() == nil},
		{Name: "Authority", Path: "/authority", Key: "a"},
		{Name: "Runs", Path: "/runs", Key: "r"},
		{Name: "Bundle", Path: bundlePath(v.homeFolder(), "", ""), Key: "u", hidden: !v.caller.GetReadsBundle() && v.homeFolder() == ""},
		{Name: "Passkeys", Path: "/passkeys", Key: "p", hidden: v.caller.GetKind() != "human"},
		{Name: "Freeze", Path: "/freeze", Key: "f"},
	}
	return frame{page: p, Caller: v.caller, Links: slices.DeleteFunc(links, func(l link) bool { return l.hidden }), Freezes: v.freezes}
}

func badge(length *remitv1.QueueLength) string {
	switch {
	case length == nil:
		return "?"
	case length.GetMore():
		return number(int64(length.GetCount())) + "+"
	case length.GetCount() == 0:
		return ""
	}
	return number(int64(length.GetCount()))
}
