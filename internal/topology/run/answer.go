package run

import (
	"slices"
	"time"

	"github.com/remit/remit/internal/topology"
)

// resolve fills in the task and the basis of a request that names only the message that it answers.
// It gathers for the sender, and makes sure that the Gather holds that message.
func (r *Run) resolve(by string, req Request, now time.Time) (Request, error) {
	if g := r.gatherings[req.Answers]; g != nil {
		if req.Task == "" {
			req.Task = g.Task
		}
		req.Basis = g.Handle
		return req, nil
	}
	m := r.messages[req.Answers]
	if req.Answers != "" && (m == nil || !r.MayRead(by, m.Handle)) {
		return req, refuse(BadBasis, "%s has been given no message %.80q in this run; answer one that it has", by, req.Answers)
	}
	place, err := r.answering(by, req.Task, m, r.View(now))
	req.Task = place.Task
	if err != nil || m == nil {
		return req, err
	}
	if r.superseded[m.Handle] {
		return req, refuse(StaleBasis, "the message that this answers has been superseded; answer its successor")
	}
	g, err := r.gather(by, place, now)
	if revisions := g.Revisions; len(revisions) > 0 && m.Role != RoleRevision && r.origin[m.Handle] < r.origin[revisions[len(revisions)-1]] {
		return req, refuse(StaleBasis, "%s has been sent back since that message; answer the request for a revision", place)
	}
	req.Basis = g.Handle
	if g.State == Ready && !slices.Contains(g.Inputs, m.Handle) && !slices.Contains(g.Revisions, m.Handle) {
		return req, refuse(BadBasis, "that message is not an input of %s", place)
	}
	if g.State != Ready && len(g.Missing) > 0 {
		return req, refuse(MissingInput, "%s still needs %s", place, describe(g.Missing))
	}
	return req, err
}

// answering finds the sender's place that takes in m, or the one with no inputs if there is no m.
func (r *Run) answering(by, task string, m *Message, v *View) (Place, error) {
	if m != nil && m.Role != RoleResult {
		return m.To, nil
	}
	if task != "" {
		return Place{Task: task}, nil
	}
	var all, open []Place
	for _, n := range r.Plan.Nodes {
		takes := m == nil && len(n.In) == 0 || m != nil && slices.ContainsFunc(n.Hears(), func(l *topology.Link) bool { return l.From.Name == m.From.Task })
		if takes && n.OwnedBy(by) {
			all = append(all, Place{Task: n.Name})
			if v.Tasks[n.Index][0].State == Ready {
				open = append(open, Place{Task: n.Name})
			}
		}
	}
	switch {
	case len(all) == 1:
		return all[0], nil
	case len(open) == 1:
		return open[0], nil
	case len(all) == 0:
		return Place{}, refuse(NotOwner, "%s owns no task that this could be for; set parent_id to the message that it answers", by)
	}
	return Place{}, refuse(UnknownTask, "this could be for %s or for %s; name one in a field called task", all[0], all[1])
}
