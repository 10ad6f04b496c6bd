package run

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/topology"
)

const maxItems = 2 * topology.MaxSlots

// Every participant sees slots and models, so they are names and not free text.
var validLabel = regexp.MustCompile(`^[\pL\pN][\pL\pN_.:/@+-]{0,99}$`)

// read turns the items into messages.
func (d *draft) read(items []Item, judge Judge) error {
	if len(items) == 0 || len(items) > maxItems {
		return refuse(BadItem, "a Send takes from 1 to %d items, and this has %d", maxItems, len(items))
	}
	for i, it := range items {
		m, err := d.message(it)
		if err == nil {
			err = d.checkContent(m, judge)
		}
		if refusal, ok := errors.AsType[*Refusal](err); ok && len(items) > 1 {
			refusal.Message = fmt.Sprintf("item %d: %v", i, err)
		}
		if err != nil {
			return err
		}
		d.Messages = append(d.Messages, m)
		if it.Cost != (Cost{}) {
			d.Costs = append(d.Costs, it.Cost)
		}
	}
	return d.checkMix()
}

func (d *draft) message(it Item) (*Message, error) {
	if err := it.check(); err != nil {
		return nil, err
	}
	m := &Message{
		Role: RoleResult, From: d.Place, Author: d.by, At: d.now, Round: d.status.Round, Outcome: cmp.Or(it.Outcome, OutcomeDone),
		Artefact: d.node.Makes, Summary: it.Summary, Body: it.Body, BodySize: it.BodySize, Digest: hash(it.Summary, it.Body),
		Basis: d.Basis, Cost: it.Cost,
	}
	m.Incomplete, m.Oldest = d.run.lineage(d.Basis, d.now)
	l, owner, err := d.address(it)
	switch {
	case err != nil:
		return nil, err
	case l == nil || roleAlong(l) == RoleResult:
		if it.Slot != "" && it.Slot != d.Slot {
			return nil, refuse(BadBasis, "the result is for the slot %q, but its basis is a Gather of %s", it.Slot, d.Place)
		}
		return m, nil
	case m.Outcome != OutcomeDone:
		return nil, refuse(BadItem, "only a task's own result can fail or abstain; leave out to")
	}
	m.Artefact = l.Artefact
	m.To = Place{l.To.Name, it.Slot}
	if l.Kind == topology.Revision {
		m.Role = RoleRevision
		return m, d.checkRevision(l, m)
	}
	m.Role = RoleSlot
	m.Winner = owner
	m.Estimate = it.Estimate
	if d.asked[l] == 0 {
		d.asked[l], _ = d.run.asked(d.Place, l.To.Name)
	}
	d.asked[l]++
	m.To.Slot = cmp.Or(it.Slot, strings.TrimPrefix(d.Slot+"."+strconv.Itoa(d.asked[l]), "."))
	if !d.run.isAwake(l.To) {
		return nil, refuse(TaskDormant, "%s is dormant until a route wakes it", l.To.Name)
	}
	if d.run.slot(m.To) != nil && !d.status.over() {
		return nil, refuse(BadItem, "%s has been handed out already; give the slot another name", m.To)
	}
	return m, nil
}

func (it Item) check() error {
	if it.Unreadable != nil {
		return refuse(it.Unreadable.Code, "%s", it.Unreadable.Message)
	}
	for _, number := range []int64{it.Cost.TokensIn, it.Cost.TokensOut, it.Estimate} {
		if number < 0 || number > topology.MaxTokens {
			return refuse(BadItem, "%d is no count of tokens; give one from 0 to %d", number, int64(topology.MaxTokens))
		}
	}
	for _, label := range []string{it.Slot, it.Cost.Model} {
		if label != "" && !validLabel.MatchString(label) {
			return refuse(BadItem, "%.120q cannot name a slot or a model; use up to 100 letters, digits and _.:/@+-", label)
		}
	}
	if !slices.Contains([]Outcome{"", OutcomeDone, OutcomeFailed, OutcomeAbstain}, it.Outcome) {
		return refuse(BadItem, "%.40q is not an outcome; use done, failed or abstain", it.Outcome)
	}
	return nil
}

// address finds the link that to names, and the owner if it names one.
func (d *draft) address(it Item) (*topology.Link, string, error) {
	to := it.To
	if to == "" && it.As != RoleRevision {
		return nil, "", nil
	}
	var byOwner []*topology.Link
	for _, l := range d.run.open(slices.Concat(d.node.Out, d.node.Revises)) {
		if it.As != "" && it.As != roleAlong(l) {
			continue
		}
		if owner, ok := strings.CutPrefix(to, l.To.Name+"/"); ok && l.To.OwnedBy(owner) {
			return l, owner, nil
		} else if to == l.To.Name {
			return l, "", nil
		} else if l.To.OwnedBy(to) {
			byOwner = append(byOwner, l)
		}
	}
	directed := func(l *topology.Link) bool { return roleAlong(l) != RoleResult }
	switch {
	case len(byOwner) == 0:
		return nil, "", refuse(NoEdge, "no edge takes a %s from %s to %.80q; with no recipient, the topology decides who receives a result", cmp.Or(it.As, "message"), d.Task, to)
	case len(byOwner) > 1 && slices.ContainsFunc(byOwner, directed):
		return nil, "", refuse(NoEdge, "several edges lead from %s to %s; name the task, as in %s/%s", d.Task, to, byOwner[0].To.Name, to)
	}
	return byOwner[0], to, nil
}

func roleAlong(l *topology.Link) Role {
	switch l.Kind {
	case topology.Allocation:
		return RoleSlot
	case topology.Revision:
		return RoleRevision
	default:
		return RoleResult
	}
}

func (d *draft) checkRevision(l *topology.Link, m *Message) error {
	if statuses := d.Tasks[l.To.Index]; m.To.Slot == "" && len(statuses) == 1 {
		m.To = statuses[0].Place
	}
	if target := d.find(m.To); target == nil || target.State != Done && target.State != Abstained {
		return refuse(NothingToRevise, "%s has no result to send back; if it works in slots, name one", m.To)
	}
	if d.run.rounds[[2]Place{{Task: d.Task}, m.To}] >= l.Rounds {
		return refuse(RoundsExhausted, "%s has used all %d of its rounds with %s; send a result on what there is, or fail", d.Task, l.Rounds, m.To)
	}
	return d.run.refuseRestart(l.To)
}

// checkContent holds a message to its edge's contract. One that has failed or abstains may be empty.
func (d *draft) checkContent(m *Message, judge Judge) error {
	artefact := d.run.Plan.Artefacts[m.Artefact]
	switch {
	case len(m.Summary) > artefact.MaxBytes:
		return refuse(TooLarge, "the summary is %d bytes, and a %s may have %d; shorten it, or move the bulk to the body", len(m.Summary), m.Artefact, artefact.MaxBytes)
	case m.BodySize > artefact.MaxBody:
		return refuse(TooLarge, "the body is %d bytes, and a %s may have %d; shorten it, or have max_body raised", m.BodySize, m.Artefact, artefact.MaxBody)
	case len(m.Summary) == 0 && m.Outcome != OutcomeDone:
		return nil
	case len(m.Summary) == 0:
		return refuse(BadSchema, "there is no summary; send a %s", m.Artefact)
	}
	if err := judge.Validate(m.Artefact, m.Summary); err != nil {
		return refuse(BadSchema, "the summary is not a %s: %v", m.Artefact, err)
	}
	return nil
}

// checkMix makes sure that a Send either ends a try, is a wave or asks for revisions, and sets its outcome.
func (d *draft) checkMix() error {
	roles := map[Role]int{}
	seen := map[Place]bool{}
	for _, m := range d.Messages {
		if seen[m.To] {
			return refuse(BadItem, "two items are both %s; a task has one result, and each slot or revision is named once", cmp.Or(m.To.String(), "the result"))
		}
		seen[m.To] = true
		roles[m.Role]++
		if m.Role == RoleResult {
			d.Outcome = m.Outcome
		}
	}
	switch {
	case roles[RoleRevision] > 0 && roles[RoleRevision] < len(d.Messages):
		return refuse(BadItem, "a revision supersedes this task's own inputs, so it cannot come with a result or a slot")
	case roles[RoleSlot] == 0:
		return nil
	case d.node.Supervises():
		return d.checkWave()
	case roles[RoleResult] == 0 && d.resultIsNeeded():
		return refuse(BadItem, "others need the result of %s; add an item with no to beside the slots", d.Task)
	case roles[RoleResult] > 0 && d.Outcome != OutcomeDone:
		return refuse(BadItem, "a task that fails or abstains cannot hand out slots")
	}
	d.Outcome = OutcomeDone
	return nil
}

func (d *draft) resultIsNeeded() bool {
	for _, route := range d.run.Plan.Routes {
		if route.When != "" && route.After == d.Task {
			return true
		}
	}
	return slices.ContainsFunc(d.run.open(d.node.Out), func(l *topology.Link) bool { return l.Kind != topology.Allocation })
}
