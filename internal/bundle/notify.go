package bundle

import (
	"slices"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/durations"
)

const maxHooks = 32

func (l *loader) notify(declarations []*node) {
	if len(declarations) > maxHooks {
		l.errorf(declarations[maxHooks], "a bundle may have at most %d entries in notify", maxHooks)
		return
	}
	l.bundle.Notify = map[string]action.HookSpec{}
	subjects := action.Subjects{Actions: l.bundle.Actions, Team: l.team.Team, MoreActions: !l.inTeam() && len(l.bundle.Teams) > 0}
	if !l.groupsAreOpen() && !l.failed["principals"] {
		subjects.Groups = l.groups
	}
	for _, n := range declarations {
		spec := decode[action.HookSpec](l, n)
		if at := n.child("states"); at != nil && len(spec.States) == 0 {
			l.objectf(at, emptyList)
		}
		target := l.bundle.Targets[spec.Target]
		receives := target.Kind != nil && action.Receives(target.Kind.Traits())
		// A target that could not be read has been reported.
		if !refer(l, n.at("target"), "target", spec.Target, l.bundle.Targets) || !receives && l.failed["targets"] {
			continue
		}
		hook, problems := action.CompileHook(n.name, spec, target, subjects, l.graphs.program)
		l.addProblems(n, problems)
		l.bundle.Hooks = append(l.bundle.Hooks, hook)
		l.bundle.Notify[n.name] = spec
	}
}

// reviewReminders warns of a deadlines.remind that would not do what it says.
func (l *loader) reviewReminders(actions []*node) {
	heard := slices.ContainsFunc(l.bundle.Hooks, func(h *action.Hook) bool { return slices.Contains(h.States, action.AwaitingState) })
	for _, n := range actions {
		a := l.bundle.Actions[n.name]
		if a == nil || a.Spec.Deadlines.Remind == 0 {
			continue
		}
		every := a.Spec.Deadlines.Remind
		within := a.Rules.ApproveWithin
		switch at := n.at("deadlines.remind"); {
		case every >= within:
			l.warnf(at, "an intent expires after %s, before the first reminder; shorten this, or lengthen deadlines.approve", durations.Format(within))
		case !heard && !l.inTeam() && !l.failed["notify"] && !l.failed["targets"] && !l.incomplete:
			l.warnf(at, "nobody is reminded, because no entry of notify has the state %s; add one, or remove this key", action.AwaitingState)
		case (within-1)/every > action.MaxReminders:
			l.warnf(at, "reminders stop after the first %d, which is before an intent expires; lengthen this", action.MaxReminders)
		}
	}
}
