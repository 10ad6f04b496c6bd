package plan

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
)

// teamEdits words what the root says differently of its teams, with what a team gains first. Each pattern
// has a line of its own, so that a long list cannot push one out of an approver's sight.
func teamEdits(active, candidate map[string]bundle.Team) []string {
	var gains, others []string
	for _, name := range slices.Sorted(maps.Keys(active)) {
		if _, kept := candidate[name]; !kept {
			others = append(others, "team "+name+" is removed")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(candidate)) {
		before, had := active[name]
		after := candidate[name]
		if !had {
			gains = append(gains, "team "+name+" is added")
		}
		gains = slices.Concat(gains,
			patternEdits(name, "may now read the secrets", after.Secrets, before.Secrets),
			patternEdits(name, "may now dial", after.Addresses, before.Addresses))
		others = slices.Concat(others,
			patternEdits(name, "is no longer given the secrets", before.Secrets, after.Secrets),
			patternEdits(name, "is no longer given the address", before.Addresses, after.Addresses))
		if had {
			others = append(others, limitEdits(name, before.Limits, after.Limits)...)
		}
	}
	return append(gains, others...)
}

// noteNarrowed counts an open intent if its team loses a secret or an address. It keeps the target that it was
// pinned with, which may use either although the team's folder no longer does.
func (r *Replay) noteNarrowed(in *intent.Intent) {
	team := r.config.Active.TeamOf(in.Action)
	before := r.config.Active.Teams[team]
	after := r.config.Candidate.Teams[team]
	if !loses(before.Secrets, after.Secrets) && !loses(before.Addresses, after.Addresses) {
		return
	}
	if r.narrowed == nil {
		r.narrowed = map[string]int64{}
	}
	r.narrowed[team]++
}

func loses(before, after []string) bool {
	return slices.ContainsFunc(before, func(pattern string) bool { return !slices.Contains(after, pattern) })
}

// WithNarrowed adds to an outline what Open has found of teams that lose a secret or an address.
func (r *Replay) WithNarrowed(o Outline) Outline {
	var lines []string
	for _, team := range slices.Sorted(maps.Keys(r.narrowed)) {
		lines = append(lines, fmt.Sprintf("team %s has %s that may lose a secret or an address, and then fail; the outcomes below do not count that",
			team, counted(r.narrowed[team], "open intent")))
	}
	guarding := 0
	for guarding < len(o.Edits) && Guards(o.Edits[guarding]) {
		guarding++
	}
	o.Edits = slices.Concat(o.Edits[:guarding], lines, o.Edits[guarding:])
	return o
}

// patternEdits words the patterns that the other list lacks.
func patternEdits(team, verb string, patterns, other []string) (lines []string) {
	for _, pattern := range patterns {
		if !slices.Contains(other, pattern) {
			lines = append(lines, fmt.Sprintf("team %s %s %s", team, verb, quoted(pattern)))
		}
	}
	return lines
}

// limitEdits goes by the fields of the type, so that no limit can be forgotten.
func limitEdits(team string, active, candidate bundle.TeamLimits) (lines []string) {
	before := reflect.ValueOf(active)
	after := reflect.ValueOf(candidate)
	for i := range before.NumField() {
		key, _, _ := strings.Cut(before.Type().Field(i).Tag.Get("yaml"), ",")
		if old, next := fmt.Sprint(before.Field(i)), fmt.Sprint(after.Field(i)); old != next {
			lines = append(lines, fmt.Sprintf("team %s has limits.%s %s, in place of %s", team, key, next, old))
		}
	}
	return lines
}
