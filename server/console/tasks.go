package console

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/query"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// tasksPerPage is small, because each task's run is loaded whole.
const tasksPerPage = 20

// taskPath is the address of a task's page. A slot may hold a slash, so it goes in the query.
func taskPath(run, task, slot string) string {
	path := "/runs/" + url.QueryEscape(run) + "/tasks/" + url.QueryEscape(task)
	if slot == "" {
		return path
	}
	return withQuery(path, "slot", slot)
}

func withQuery(address, key, value string) string {
	separator := "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	return address + separator + key + "=" + url.QueryEscape(value)
}

// debateRound splits the name of an earlier round, such as pro@1. The round of any other task is 0.
func debateRound(task string) (contestant string, round int) {
	contestant, digits, _ := strings.Cut(task, "@")
	round, _ = strconv.Atoi(digits)
	return contestant, round
}

// inboxTasks are the first of a person's tasks.
type inboxTasks struct {
	*remitv1.ListTasksResponse
	// Problem is set if they could not be read. That must not keep anyone from approving.
	Problem string
}

func (c *console) inboxTasks(v *visit) inboxTasks {
	found, err := c.exchange.ListTasks(v.Context(), &remitv1.ListTasksRequest{PageSize: tasksPerPage})
	if err != nil {
		_, problem := explain(err)
		return inboxTasks{ListTasksResponse: &remitv1.ListTasksResponse{}, Problem: problem}
	}
	return inboxTasks{ListTasksResponse: found}
}

// Any reports whether there is something to say about tasks.
func (t inboxTasks) Any() bool {
	return len(t.GetTasks()) > 0 || t.GetNextPageToken() != "" || t.Problem != ""
}

func (c *console) tasks(v *visit) (page, error) {
	found, err := c.exchange.ListTasks(v.Context(), &remitv1.ListTasksRequest{PageSize: tasksPerPage, PageToken: v.pageToken()})
	return page{
		template: "tasks", Title: "Your tasks", Section: "Inbox", Source: v.here("/tasks"), Every: often,
		Next: v.nextPage("/tasks", found.GetNextPageToken()), Data: found.GetTasks(),
	}, err
}

// inboxLength counts approvals and tasks together. It is nil if they could not be counted.
func inboxLength(queues *remitv1.CountQueuesResponse) *remitv1.QueueLength {
	if queues == nil {
		return nil
	}
	total := queues.GetInbox().GetCount() + queues.GetTasks().GetCount()
	return &remitv1.QueueLength{
		Count: min(total, query.MaxQueueLength),
		More:  total > query.MaxQueueLength || queues.GetInbox().GetMore() || queues.GetTasks().GetMore(),
	}
}
