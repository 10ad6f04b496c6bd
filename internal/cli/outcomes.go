package cli

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func outcomesCommand() *cobra.Command {
	request := &remitv1.CountOutcomesRequest{}
	var since moment
	var step span
	cmd := remote(&cobra.Command{
		Use:     "outcomes",
		Short:   "Count intents by agent, or by period, and by where they are now",
		Example: "  remit outcomes --as auditor\n  remit outcomes --since 7d --step 1d --proposer payer --as auditor",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		if err := refuseEmpty(s.cmd, "action", "proposer"); err != nil {
			return err
		}
		if err := setPeriods(request, since, time.Duration(step)); err != nil {
			return err
		}
		found, err := s.Review.CountOutcomes(ctx, request)
		if err == nil {
			s.show(found, func() { s.outcomes(request, found) })
		}
		return err
	})
	flags := cmd.Flags()
	flags.Var(&since, "since", "count those proposed from then on: a time, a day, or how long ago (default 24h)")
	flags.Var(&step, "step", "give a row to each period of this length, instead of each agent")
	flags.StringVar(&request.Action, "action", "", "only of actions that match this `pattern`")
	flags.StringVar(&request.Proposer, "proposer", "", "only proposed by exactly this `principal`")
	return cmd
}

const maxPeriods = 1000

// setPeriods covers the time from since until now. With no step that is one period, split by agent.
func setPeriods(request *remitv1.CountOutcomesRequest, since moment, step time.Duration) error {
	request.Since = since.at
	if since.at == nil {
		request.Since = timestamppb.New(time.Now().Add(-24 * time.Hour))
	}
	length := time.Since(request.GetSince().AsTime())
	if length <= 0 {
		return usagef("--since must be in the past")
	}
	request.ByAgent = step == 0
	if request.GetByAgent() {
		step = length + time.Hour // the server's clock may be ahead
	}
	if length/step >= maxPeriods {
		return usagef("that makes more than %d periods; raise --step", maxPeriods)
	}
	request.Step = durationpb.New(step)
	request.Periods = int32(length/step) + 1
	return nil
}

// outcomes prints a column for each state that some intent is in.
func (p *printer) outcomes(request *remitv1.CountOutcomesRequest, found *remitv1.CountOutcomesResponse) {
	if len(found.GetCounts()) == 0 {
		p.linef("No intents since %s.", stamp(request.GetSince()))
		return
	}
	seen := map[remitv1.State]bool{}
	byPeriod := map[int32][]*remitv1.OutcomeCount{}
	for _, count := range found.GetCounts() {
		seen[count.GetState()] = true
		byPeriod[count.GetPeriod()] = append(byPeriod[count.GetPeriod()], count)
	}
	states := slices.Sorted(maps.Keys(seen))
	header := []string{"AGENT"}
	for _, state := range states {
		header = append(header, stateName(state))
	}
	rows := [][]string{header}
	for _, agent := range found.GetAgents() {
		rows = append(rows, outcomeRow(agent.GetProposer(), states, agent.GetCounts()))
	}
	if !request.GetByAgent() {
		header[0] = "FROM"
		for _, period := range slices.Sorted(maps.Keys(byPeriod)) {
			from := request.GetSince().AsTime().Add(time.Duration(period) * request.GetStep().AsDuration())
			rows = append(rows, outcomeRow(second(from), states, byPeriod[period]))
		}
	}
	p.table(append(rows, outcomeRow("(all)", states, found.GetCounts())))
	if n := found.GetUnattributed(); n > 0 {
		p.linef("No agent's row has %s, whose agents are less busy or not known yet.", counted(n, "intent"))
	}
}

func outcomeRow(label string, states []remitv1.State, counts []*remitv1.OutcomeCount) []string {
	sums := map[remitv1.State]int64{}
	for _, count := range counts {
		sums[count.GetState()] += count.GetIntents()
	}
	row := []string{label}
	for _, state := range states {
		row = append(row, strconv.FormatInt(sums[state], 10))
	}
	return row
}
