package bundle

import "github.com/remit/remit/internal/action"

const maxHooks = 32

func (l *loader) notify(declarations []*node) {
	if len(declarations) > maxHooks {
		l.errorf(declarations[maxHooks], "a bundle may have at most %d webhooks", maxHooks)
		return
	}
	l.bundle.Notify = map[string]action.HookSpec{}
	for _, n := range declarations {
		spec := decode[action.HookSpec](l, n)
		if at := n.child("states"); at != nil && len(spec.States) == 0 {
			l.objectf(at, emptyList)
		}
		target := l.bundle.Targets[spec.Target]
		receives := target.Kind != nil && target.Kind.Traits().Webhooks
		// A target that could not be read has been reported.
		if !refer(l, n.at("target"), "target", spec.Target, l.bundle.Targets) || !receives && l.failed["targets"] {
			continue
		}
		hook, problems := action.CompileHook(n.name, spec, target, l.graphs.program)
		l.addProblems(n, problems)
		l.bundle.Hooks = append(l.bundle.Hooks, hook)
		l.bundle.Notify[n.name] = spec
	}
}
