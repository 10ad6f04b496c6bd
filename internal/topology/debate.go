package topology

import (
	"slices"
	"strconv"
	"strings"
)

// roundMark joins a contestant's name and the number of one of its earlier rounds, as in pro@1.
const roundMark = "@"

// BaseName is the task that an earlier round of a debate was made from. Any other task is its own.
func BaseName(task string) string {
	base, _, _ := strings.Cut(task, roundMark)
	return base
}

// debate is a contest with rounds. Each round but the last becomes a task for each contestant, which
// hears all earlier entries as a judge would. So entries are sealed until their round is over.
type debate struct {
	contestants []string
	rounds      int
}

func (x *expander) unrollDebates(e *Expansion) {
	entered := map[string]debate{}
	for _, judge := range keys(e.Tasks) {
		d, ok := e.debateBefore(judge)
		if !ok {
			continue
		}
		// Several tasks may judge one debate.
		earlier := entered[d.contestants[0]]
		same := earlier.rounds == d.rounds && slices.Equal(earlier.contestants, d.contestants)
		switch {
		case !same && slices.ContainsFunc(d.contestants, func(name string) bool { return entered[name].rounds > 0 }):
			e.fail("bad_debate", judge, "has a contestant that is in another debate; give both the same contestants and rounds")
			continue
		case !same && !x.take(e, judge, len(d.contestants)*(d.rounds-1)):
			continue
		case !same:
			d.unroll(e)
		}
		for _, name := range d.contestants {
			entered[name] = d
		}
		task := e.Tasks[judge]
		task.Needs = slices.Concat(task.Needs, d.entriesBefore(d.rounds))
		e.Tasks[judge] = task
	}
}

// debateBefore gives the debate that a task judges, if it judges a sound one.
func (e *Expansion) debateBefore(judge string) (debate, bool) {
	var d debate
	var rounds []int
	for _, need := range e.Tasks[judge].Needs {
		if need.canonical().Kind == Contest && !need.Rival {
			d.contestants = append(d.contestants, need.Task)
			rounds = append(rounds, need.Rounds)
		}
	}
	if !slices.ContainsFunc(rounds, func(n int) bool { return n != 0 && n != 1 }) {
		return d, false
	}
	d.contestants = sorted(d.contestants)
	d.rounds = rounds[0]
	unfit := func(name string) bool {
		task, ok := e.Tasks[name]
		return !ok || name == judge || task.Uses != "" || task.Effect != ""
	}
	switch {
	case slices.Min(rounds) != slices.Max(rounds):
		e.fail("bad_debate", judge, "gives its contestants different rounds; give each the same")
	case d.rounds < 1 || d.rounds > MaxDebateRounds:
		e.fail("out_of_range", judge, "rounds is %d; give a number from 1 to %d", d.rounds, MaxDebateRounds)
	case len(d.contestants) < 2 || len(d.contestants) > MaxDebaters:
		e.fail("bad_debate", judge, "has a debate of %d; give it from 2 to %d contestants", len(d.contestants), MaxDebaters)
	case slices.ContainsFunc(d.contestants, unfit):
		name := d.contestants[slices.IndexFunc(d.contestants, unfit)]
		e.fail("bad_debate", judge, "has %q in a debate; name another task, which is neither a subgraph nor an effect", name)
	default:
		return d, true
	}
	return d, false
}

func (d debate) unroll(e *Expansion) {
	for _, name := range d.contestants {
		task := e.Tasks[name]
		// Only the last entry can be sent back.
		inputs := slices.DeleteFunc(slices.Clone(task.Needs), func(need Need) bool { return !need.forward() })
		var earlier []string
		for round := 1; round < d.rounds; round++ {
			turn := task
			turn.Needs = slices.Concat(inputs, d.entriesBefore(round))
			e.Tasks[roundName(name, round)] = turn
			earlier = append(earlier, roundName(name, round))
		}
		task.Needs = slices.Concat(task.Needs, d.entriesBefore(d.rounds))
		e.Tasks[name] = task
		e.wakeWith(name, earlier)
	}
}

func (d debate) entriesBefore(round int) []Need {
	var needs []Need
	for before := 1; before < round; before++ {
		for _, name := range d.contestants {
			needs = append(needs, Need{Task: roundName(name, before), Kind: Contest, Rival: true})
		}
	}
	return needs
}

func roundName(task string, round int) string { return task + roundMark + strconv.Itoa(round) }
