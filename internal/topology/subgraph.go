package topology

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// maxInlined bounds the tasks that subgraphs and debates add to all of a bundle's topologies.
const maxInlined = 10 * MaxTasks

// Expansion is a topology in which each subgraph and each round of a debate has become ordinary tasks.
type Expansion struct {
	Topology
	// Problems are why it could not be expanded. It must then not be compiled.
	Problems []Finding
}

func (e *Expansion) fail(code, task, format string, args ...any) {
	e.Problems = append(e.Problems, Finding{Severity: Error, Code: code, Task: task, Message: fmt.Sprintf(format, args...)})
}

// Expand prepares a bundle's topologies for Compile.
func Expand(declared map[string]Topology) map[string]Expansion {
	x := expander{declared: declared, done: map[string]Expansion{}, room: maxInlined}
	for _, name := range keys(declared) {
		x.expand(name, nil)
	}
	return x.done
}

type expander struct {
	declared map[string]Topology
	done     map[string]Expansion
	// room is how many more tasks may be added.
	room int
}

// expand is given the topologies that are waiting for this one, to find a cycle.
func (x *expander) expand(name string, users []string) Expansion {
	if e, ok := x.done[name]; ok {
		return e
	}
	e := Expansion{Topology: x.declared[name]}
	e.Tasks = maps.Clone(e.Tasks)
	e.Routes = maps.Clone(e.Routes)
	e.Effects = maps.Clone(e.Effects)
	declaredTasks := keys(e.Tasks)
	for _, task := range declaredTasks {
		if strings.Contains(task, roundMark) {
			e.fail("bad_name", "", "%q cannot name a task; %s", task, nameRule)
		}
		e.typeEffect(task)
	}
	x.unrollDebates(&e)
	for _, task := range declaredTasks {
		if e.Tasks[task].Uses != "" {
			x.inline(&e, task, append(slices.Clip(users), name))
		}
	}
	x.done[name] = e
	return e
}

func (x *expander) take(e *Expansion, task string, tasks int) bool {
	if tasks > x.room || len(e.Tasks)+tasks > MaxTasks {
		e.fail("too_large", task, "adds %d tasks, past the limit of %d in a topology or of %d added in a bundle; make it smaller", tasks, MaxTasks, maxInlined)
		return false
	}
	x.room -= tasks
	return true
}

func (x *expander) inline(e *Expansion, name string, users []string) {
	task := e.Tasks[name]
	if _, ok := x.declared[task.Uses]; !ok {
		e.fail("unknown_topology", name, "uses %q, which is not a topology; there are: %s", task.Uses, list(keys(x.declared)))
		return
	}
	if slices.Contains(users, task.Uses) {
		e.fail("cycle", name, "uses %s, which would then hold itself (%s uses %s)", task.Uses, strings.Join(users, " uses "), task.Uses)
		return
	}
	inner := x.expand(task.Uses, users)
	_, hasOutput := inner.Tasks[inner.Output]
	switch {
	case !reflect.DeepEqual(task, Task{Uses: task.Uses, Needs: task.Needs, Gather: task.Gather}):
		e.fail("misplaced_key", name, "uses %s, which has its own owners, artefacts and limits; keep only uses, needs and gather", task.Uses)
	case slices.ContainsFunc(task.Needs, Need.allocates):
		e.fail("misplaced_key", name, "is a subgraph, and so cannot take slots; hand them out inside %s", task.Uses)
	case len(inner.Problems) > 0 || !hasOutput:
		e.fail("bad_subgraph", name, "uses %s, which has errors; mend those first", task.Uses)
	case x.take(e, name, len(inner.Tasks)):
		subgraph{name, task, inner.Topology}.addTo(e)
	}
}

// subgraph is one use of a topology by a task of another.
type subgraph struct {
	name  string
	user  Task
	inner Topology
}

// taskName gives the inner output the user's own name, so that others can need it and cite it.
func (s subgraph) taskName(inner string) string {
	if inner == s.inner.Output {
		return s.name
	}
	return s.prefixed(inner)
}

func (s subgraph) prefixed(inner string) string { return s.name + "." + inner }

func (s subgraph) addTo(e *Expansion) {
	delete(e.Tasks, s.name)
	for _, name := range keys(s.inner.Tasks) {
		if _, taken := e.Tasks[s.taskName(name)]; taken {
			e.fail("bad_name", s.name, "brings a task %s, and there is one already; rename one of them", s.taskName(name))
		}
		e.Tasks[s.taskName(name)] = s.task(name)
	}
	e.wakeWith(s.name, s.wokenByOuterRoutes())
	for _, name := range keys(s.inner.Routes) {
		if _, taken := e.Routes[s.prefixed(name)]; taken {
			e.fail("bad_name", s.name, "brings a route %s, and there is one already; rename one of them", s.prefixed(name))
		}
		e.Routes = with(e.Routes, s.prefixed(name), s.route(name))
	}
	e.Subgraphs = with(e.Subgraphs, s.name, s.inner.Limits)
	for name, limits := range s.inner.Subgraphs {
		e.Subgraphs[s.prefixed(name)] = limits
	}
	for action, claims := range s.inner.Effects {
		merged := maps.Clone(e.Effects[action])
		for right, holders := range claims {
			merged = with(merged, right, sorted(slices.Concat(merged[right], holders)))
		}
		e.Effects = with(e.Effects, action, merged)
	}
}

// task gives an inner task as the outer topology has it. The user's inputs go to each task that has none.
func (s subgraph) task(name string) Task {
	inner := s.inner.Tasks[name]
	task := inner
	task.Inside = append([]string{s.name}, each(inner.Inside, s.prefixed)...)
	task.Needs = each(inner.Needs, func(need Need) Need {
		need.Task = s.taskName(need.Task)
		return need
	})
	first := !slices.ContainsFunc(inner.Needs, Need.forward)
	if first {
		task.Gather = cmp.Or(s.user.Gather, inner.Gather)
	}
	for _, need := range s.user.Needs {
		if need.forward() && first || !need.forward() && name == s.inner.Output {
			task.Needs = append(task.Needs, need)
		}
	}
	return task
}

func (s subgraph) route(name string) Route {
	route := s.inner.Routes[name]
	route.Wakes = each(route.Wakes, s.taskName)
	if route.After != "" {
		route.After = s.taskName(route.After)
	}
	return route
}

// wokenByOuterRoutes leaves out the tasks that wake with an inner route, or with their allocator.
func (s subgraph) wokenByOuterRoutes() []string {
	dormant := map[string]bool{}
	for _, route := range s.inner.Routes {
		for _, task := range route.Wakes {
			dormant[task] = true
		}
	}
	var tasks []string
	for _, name := range keys(s.inner.Tasks) {
		if name != s.inner.Output && !dormant[name] && !slices.ContainsFunc(s.inner.Tasks[name].Needs, Need.allocates) {
			tasks = append(tasks, s.prefixed(name))
		}
	}
	return tasks
}

// wakeWith has each route that wakes a task wake those that were made from it too.
func (e *Expansion) wakeWith(task string, made []string) {
	for name, route := range e.Routes {
		if slices.Contains(route.Wakes, task) {
			route.Wakes = slices.Concat(route.Wakes, made)
			e.Routes[name] = route
		}
	}
}

func with[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

func each[T any](items []T, change func(T) T) []T {
	var changed []T
	for _, item := range items {
		changed = append(changed, change(item))
	}
	return changed
}
