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
		if !refer(l, n.at("target"), "target", spec.Target, l.bundle.Targets) {
			continue
		}
		hook, problems := action.CompileHook(n.name, spec, l.bundle.Targets[spec.Target], l.graphs.program)
		for _, problem := range problems {
			if problem.Warning {
				l.warnf(n.at(problem.Key), "%s", problem.Message)
			} else {
				l.errorf(n.at(problem.Key), "%s", problem.Message)
			}
		}
		l.bundle.Hooks, l.bundle.Notify[n.name] = append(l.bundle.Hooks, hook), spec
	}
}
