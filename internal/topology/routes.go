package topology

import "slices"

// markRoutes notes which routes wake each task. Slots come only from a task that is awake,
// so a task that takes them from a dormant one is dormant too.
func (c *compiler) markRoutes() {
	for _, name := range keys(c.Routes) {
		for _, task := range sorted(c.Routes[name].Wakes) {
			if n := c.byName[task]; n != nil {
				n.Routes = append(n.Routes, name)
			} else {
				c.fail("unknown_task", nil, "route %s wakes %q, which is not a task; %s", name, task, hint(c, task, c.byName, "declare it"))
			}
		}
	}
	for _, n := range c.Nodes {
		if n.Allocation != nil && !n.Dormant() {
			n.Routes = n.Allocation.From.Routes
		}
	}
}

func (c *compiler) checkRoutes() {
	for _, name := range keys(c.Routes) {
		route := c.Routes[name]
		switch trigger := c.byName[route.After]; {
		case !validName.MatchString(name):
			c.fail("bad_name", nil, "%q cannot name a route; %s", name, nameRule)
		case len(route.Wakes) == 0:
			c.fail("bad_route", nil, "route %s wakes nothing; list its tasks in wakes", name)
		case route.When == "" && len(route.By) == 0:
			c.fail("bad_route", nil, "nothing can wake route %s; give it after and when, or by", name)
		case route.When != "" && route.After == "":
			c.fail("bad_route", nil, "route %s has a when but nothing to test; name a task in after", name)
		case route.After != "" && trigger == nil:
			c.fail("unknown_task", nil, "route %s comes after %q, which is not a task; %s", name, route.After, hint(c, route.After, c.byName, "declare it"))
		case route.When != "":
			c.checkTrigger(name, trigger)
		}
	}
}

// checkTrigger makes sure that no task can finish before a route that would add to its inputs is decided.
func (c *compiler) checkTrigger(route string, trigger *Node) {
	if slices.Equal(trigger.Routes, []string{route}) {
		c.fail("bad_route", trigger, "triggers route %s, which alone can wake it; take it out of wakes", route)
		return
	}
	for _, n := range c.Nodes {
		// A subgraph that the route wakes does nothing before that, whatever routes it has of its own.
		if slices.ContainsFunc(n.Inside, func(subgraph string) bool { return slices.Contains(c.Routes[route].Wakes, subgraph) }) {
			continue
		}
		ignores := func(l *Link) bool { return slices.Contains(l.From.Routes, route) && !wakesWith(l.From, n) }
		waits := n.awaits(trigger) || trigger.Dormant() && n.Follows(trigger)
		if !waits && slices.ContainsFunc(n.In, ignores) {
			c.fail("route_race", n, "could finish before %s decides route %s, and so dodge it; have it need %s", trigger.Name, route, trigger.Name)
		}
	}
}
