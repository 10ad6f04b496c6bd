package run

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/topology"
)

// walk yields some messages and those behind them, nearest first. next gives the handles to follow from a basis.
// It passes over the handles in seen and adds to them, so that several walks cost no more than one.
func (r *Run) walk(from []string, seen map[string]bool, next func(*Gathering) []string) iter.Seq[*Message] {
	return func(yield func(*Message) bool) {
		for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
			m := r.messages[queue[0]]
			if m == nil || seen[m.Handle] {
				continue
			}
			seen[m.Handle] = true
			if !yield(m) {
				return
			}
			if g := r.gatherings[m.Basis]; g != nil && !seen[g.Handle] {
				seen[g.Handle] = true
				queue = append(queue, next(g)...)
			}
		}
	}
}

// inputsOnly leads to what a message is built on, and allRead also to the requests that sent its task back.
func inputsOnly(g *Gathering) []string { return g.Inputs }
func allRead(g *Gathering) []string    { return slices.Concat(g.Inputs, g.Revisions) }

// sendingOf gives the Send that a message came in.
func (r *Run) sendingOf(m *Message) *Sending { return r.events[r.origin[m.Handle]].Sent }

// authors collects who wrote some messages and all behind them, once for each way in which they signed in.
type authors struct {
	run    *Run
	list   []authority.Author
	seen   map[string]bool
	listed map[[2]string]bool
}

func newAuthors(r *Run) *authors {
	return &authors{run: r, seen: map[string]bool{}, listed: map[[2]string]bool{}}
}

func (a *authors) add(slot string, from *Message) {
	for m := range a.run.walk([]string{from.Handle}, a.seen, allRead) {
		sending := a.run.sendingOf(m)
		key := [2]string{m.Author, sending.Actor.Credential()}
		// How an effect ended is Remit's own word, whoever owns the task.
		if sending.Intent != "" || a.listed[key] {
			continue
		}
		author := authority.Author{Actor: sending.Actor, Part: fmt.Sprintf("evidence %s: it rests on what %s sent as %s", slot, m.Author, m.From)}
		if author.ID == "" {
			author.ID = m.Author
			author.UnrecordedAt = m.At
		} else {
			a.listed[key] = true
		}
		a.list = append(a.list, author)
	}
}

// Authors lists the senders that Check would give for these results, whether or not the evidence holds.
func (r *Run) Authors(demand topology.Evidence, handles []string, now time.Time) []authority.Author {
	found := newAuthors(r)
	cited := map[string]bool{}
	for _, m := range r.lookUp(handles) {
		if m != nil {
			cited[m.From.Task] = true
			found.add(m.From.Task, m)
		}
	}
	for _, slot := range demand.IfWoken {
		if !cited[slot] {
			grounds, _ := r.View(now).whyAsleep(slot)
			for _, m := range grounds {
				found.add(slot, m)
			}
		}
	}
	return found.list
}
