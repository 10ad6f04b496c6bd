package topology

import (
	"slices"

	"github.com/remit/remit/internal/authority"
)

// Outcome is the artefact of every task that is an effect.
const Outcome = "remit.outcome"

// OutcomeSchema describes it. It holds no param, since those who need the task may have no right to see its intent.
const OutcomeSchema = `{
	"type": "object",
	"required": ["intent_id", "action", "state"],
	"properties": {
		"intent_id": {"type": "string"},
		"action": {"type": "string"},
		"state": {"type": "string"},
		"amount": {"type": "integer"},
		"unit": {"type": "string"},
		"duplicate_of": {"type": "string"}
	}
}`

func (e *Expansion) typeEffect(name string) {
	task := e.Tasks[name]
	switch {
	case task.Effect == "":
	case task.Makes != "":
		e.fail("misplaced_key", name, "is an effect, so its result is its intent's outcome; remove makes")
	default:
		task.Makes = Outcome
		e.Tasks[name] = task
	}
}

func (c *compiler) checkEffect(n *Node, turns []int) {
	if n.Effect == "" {
		return
	}
	_, known := c.world.Actions[n.Effect]
	sends := len(n.Revises) > 0 || slices.ContainsFunc(n.Out, func(l *Link) bool { return l.Kind == Allocation || l.Kind == Contest })
	switch {
	case !known:
		c.fail("unknown_action", n, "has the effect %q, which is not an action; %s", n.Effect, hint(c, n.Effect, c.world.Actions, "declare it"))
	case len(n.Owners) > 1:
		// An idempotency key belongs to one principal, so two could each pay under it.
		c.fail("bad_effect", n, "is an effect that %s could each ask for; give it one owner", list(n.Owners))
	case n.Within != 0:
		c.fail("bad_effect", n, "is an effect, which may still happen after a deadline; remove within, and use the action's deadlines")
	case sends:
		c.fail("bad_effect", n, "is an effect, so it cannot hand out slots, send work back or enter a contest; let another task do that")
	case slices.ContainsFunc(n.Needs, func(need Need) bool { return need.canonical().Kind == Revision }):
		c.fail("bad_effect", n, "is an effect, which cannot be sent back; add a task that undoes it")
	case len(n.Owners) == 1 && !slices.Contains(c.holders(authority.Propose, n.Effect), n.Owners[0]):
		c.warn("unheld_right", n, "no grant lets %s propose %s; add one, because a task gives no right", n.Owners[0], n.Effect)
	case c.world.Actions[n.Effect].Evidence == nil && n.Allocation == nil && turns[n.Index] > 1:
		c.warn("unbound_effect", n, "has inputs that a revision or a route can replace, which would not stop its intent; have %s demand them as evidence", n.Effect)
	}
}
