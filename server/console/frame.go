package console

import (
	"errors"
	"net/url"
	"slices"
	"strconv"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// maxBadge is the most that a link counts before it says "more".
const maxBadge = 9

// frame is a page with what surrounds it.
type frame struct {
	page
	Caller  *remitv1.GetCallerResponse
	Links   []link
	Freezes []*remitv1.Freeze
	// Typed holds the fields of a form that was refused.
	Typed url.Values
}

type link struct{ Name, Path, Key, Badge string }

func (c *console) frame(v *visit, p page) frame {
	if v.caller == nil {
		return frame{page: p}
	}
	inbox, inboxErr := c.review.ListInbox(v.Context(), &remitv1.ListInboxRequest{PageSize: maxBadge})
	escalated, escalatedErr := c.intents.ListIntents(v.Context(), &remitv1.ListIntentsRequest{States: escalatedOnly, PageSize: maxBadge})
	breaks, breaksErr := c.audit.ListBreaks(v.Context(), &remitv1.ListBreaksRequest{PageSize: maxBadge})
	links := []link{
		{"Inbox", "/", "i", badge(len(inbox.GetIntents()), inbox.GetNextPageToken())},
		{"Escalated", "/escalated", "e", badge(len(escalated.GetIntents()), escalated.GetNextPageToken())},
		{"Breaks", "/breaks", "x", badge(len(breaks.GetBreaks()), breaks.GetNextPageToken())},
		{"Search", "/search", "s", ""}, {"Budgets", "/budgets", "b", ""}, {"Outcomes", "/outcomes", "o", ""},
		{"Authority", "/authority", "a", ""}, {"Runs", "/runs", "r", ""}, {"Bundle", "/bundle", "u", ""}, {"Freeze", "/freeze", "f", ""},
	}
	if errors.Join(inboxErr, escalatedErr, breaksErr) != nil {
		links[0].Badge = "?"
		links[1].Badge = "?"
		links[2].Badge = "?"
	}
	links = slices.DeleteFunc(links, func(l link) bool {
		return l.Name == "Outcomes" && !v.holds("inspect") || l.Name == "Bundle" && !v.holds("inspect", "administer")
	})
	return frame{page: p, Caller: v.caller, Links: links, Freezes: v.freezes, Typed: v.PostForm}
}

// badge counts only what was seen: a page that is empty may be followed by others that are too.
func badge(n int, nextPage string) string {
	switch {
	case n == 0:
		return ""
	case nextPage != "":
		return strconv.Itoa(n) + "+"
	}
	return strconv.Itoa(n)
}
