package console

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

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
	// Tasks are only on the first page, and not under a filter, which is about approvals.
	Tasks inboxTasks
}

// inboxRequest reads the order and the filters from a page's query.
func inboxRequest(v *visit) (*remitv1.ListInboxRequest, sorting) {
	f := filter{query: v.URL.Query()}
	chosen := sortings[max(0, slices.IndexFunc(sortings, func(s sorting) bool { return s.Key == f.text("sort") }))]
	return &remitv1.ListInboxRequest{Order: chosen.order, Action: actionsOf(v.team(), f.text("action")), Proposer: f.text("proposer")}, chosen
}

// inboxView is the part of the visit's query that inboxRequest reads, with its question mark.
func inboxView(v *visit) string {
	query := v.URL.Query()
	maps.DeleteFunc(query, func(key string, values []string) bool {
		return !slices.Contains([]string{"sort", "team", "action", "proposer"}, key) || cmp.Or(values...) == ""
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
	f := filter{query: v.URL.Query()}
	data := inboxData{
		ListInboxResponse: found, Sortings: sortings, Sort: chosen.Key, Action: f.text("action"), Proposer: request.GetProposer(),
		Approver: v.holds("approve"), View: inboxView(v),
	}
	if request.GetPageToken() == "" && request.GetAction() == "" && data.Proposer == "" {
		data.Tasks = c.inboxTasks(v)
	}
	return page{
		template: "inbox", Title: "Inbox", Section: "Inbox", Source: v.here("/"), Every: often,
		Next: v.nextPage("/", found.GetNextPageToken()), Teams: v.teamChoices(v.overseenTeams()), Data: data,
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

// expiry is the end of a wait for approval.
type expiry struct {
	Deadline *timestamppb.Timestamp
	// Soon is true in the last eighth of the wait, and always in its last hour.
	Soon bool
}

func expiryOf(proposedAt, deadline *timestamppb.Timestamp) expiry {
	wait := deadline.AsTime().Sub(proposedAt.AsTime())
	return expiry{Deadline: deadline, Soon: time.Until(deadline.AsTime()) < max(time.Hour, wait/8)}
}

// upNext is the first row of the inbox, as the person has sorted and filtered it. At most one of the two is set.
type upNext struct {
	NextBatch  *remitv1.WaitingBatch
	NextIntent *remitv1.Intent
	// Waiting counts the rows. Counted is false if the inbox could not be read.
	Waiting int32
	Counted bool
	View    string
}

func (c *console) upNext(v *visit) upNext {
	request, _ := inboxRequest(v)
	request.PageSize = 1
	inbox, err := c.review.ListInbox(v.Context(), request)
	next := upNext{Waiting: inbox.GetMatching(), Counted: err == nil, View: inboxView(v)}
	switch {
	case len(inbox.GetBatches()) > 0:
		next.NextBatch = inbox.GetBatches()[0]
	case len(inbox.GetIntents()) > 0:
		next.NextIntent = inbox.GetIntents()[0]
	}
	return next
}
