package console

import (
	"cmp"
	"maps"
	"slices"
	"time"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// sorting is one order of the inbox.
type sorting struct {
	Key, Name string
	order     remitv1.InboxOrder
}

// The first is the usual one.
var sortings = []sorting{
	{"expiring", "Expiring first", remitv1.InboxOrder_INBOX_ORDER_EXPIRING},
	{"newest", "Newest first", remitv1.InboxOrder_INBOX_ORDER_UNSPECIFIED},
	{"oldest", "Oldest first", remitv1.InboxOrder_INBOX_ORDER_OLDEST},
	{"largest", "Largest first", remitv1.InboxOrder_INBOX_ORDER_LARGEST},
}

type inboxData struct {
	*remitv1.ListInboxResponse
	Sortings               []sorting
	Sort, Action, Proposer string
	Approver               bool
	// View is the query that chose this order and these filters. Each row carries it, so that the next intent follows it too.
	View string
}

// inboxRequest reads the order and the filters from a page's query.
func inboxRequest(v *visit) (*remitv1.ListInboxRequest, sorting) {
	f := filter{query: v.URL.Query()}
	chosen := sortings[max(0, slices.IndexFunc(sortings, func(s sorting) bool { return s.Key == f.text("sort") }))]
	return &remitv1.ListInboxRequest{Order: chosen.order, Action: f.text("action"), Proposer: f.text("proposer")}, chosen
}

// inboxView is the part of the visit's query that inboxRequest reads, with its question mark.
func inboxView(v *visit) string {
	query := v.URL.Query()
	maps.DeleteFunc(query, func(key string, values []string) bool {
		return !slices.Contains([]string{"sort", "action", "proposer"}, key) || cmp.Or(values...) == ""
	})
	if len(query) == 0 {
		return ""
	}
	return "?" + query.Encode()
}

func (c *console) inbox(v *visit) (page, error) {
	request, chosen := inboxRequest(v)
	request.PageSize = pageSize
	request.PageToken = v.pageToken()
	found, err := c.review.ListInbox(v.Context(), request)
	data := inboxData{
		ListInboxResponse: found, Sortings: sortings, Sort: chosen.Key, Action: request.GetAction(), Proposer: request.GetProposer(),
		Approver: v.holds("approve"), View: inboxView(v),
	}
	return page{
		template: "inbox", Title: "Inbox", Section: "Inbox", Source: v.here("/"), Every: often,
		Next: v.nextPage("/", found.GetNextPageToken()), Data: data,
	}, err
}

// Href is the address of a row.
func (d inboxData) Href(in *remitv1.Intent) string { return "/intents/" + in.GetId() + d.View }

// Actions and Proposers are the choices of the filters. The chosen one stays, even with nothing left of it.
func (d inboxData) Actions() map[string]int32   { return withChoice(d.GetByAction(), d.Action) }
func (d inboxData) Proposers() map[string]int32 { return withChoice(d.GetByProposer(), d.Proposer) }

func withChoice(counts map[string]int32, chosen string) map[string]int32 {
	choices := map[string]int32{chosen: 0}
	maps.Copy(choices, counts)
	delete(choices, "")
	return choices
}

// expiresSoon is true in the last eighth of an intent's wait, and always in its last hour.
func expiresSoon(in *remitv1.Intent) bool {
	deadline := in.GetDeadline().AsTime()
	return time.Until(deadline) < max(time.Hour, deadline.Sub(in.GetProposedAt().AsTime())/8)
}
