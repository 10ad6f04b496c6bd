package effort

import (
	"context"
	"sync"
)

// teamQueues holds one Queue for each team, so that a team gets one turn however many policies it declares.
var teamQueues sync.Map

type teamKey struct{}

// ForTeam makes all jobs under ctx a team's work, whoever wrote what they evaluate. The empty name changes nothing.
func ForTeam(ctx context.Context, team string) context.Context {
	if team == "" {
		return ctx
	}
	return context.WithValue(ctx, teamKey{}, team)
}

// orTeams is the queue in which a job waits.
func (q *Queue) orTeams(ctx context.Context) *Queue {
	team, given := ctx.Value(teamKey{}).(string)
	if !given {
		team = q.Team
	}
	if team == "" {
		return q
	}
	shared, _ := teamQueues.LoadOrStore(team, &Queue{})
	return shared.(*Queue)
}
