package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const runStateWords = "open, done, failed, halted or cancelled"

func listRunsCommand() *cobra.Command {
	var request remitv1.ListRunsRequest
	var state string
	var limit uint
	cmd := remote(&cobra.Command{
		Use:     "list",
		Short:   "List the runs that you may see, newest first",
		Example: "  remit run list --topology reimbursement --state open --as coordinator",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		if err := refuseEmpty(s.cmd, "topology", "state", "subject"); err != nil {
			return err
		}
		request.State = remitv1.RunState(remitv1.RunState_value["RUN_STATE_"+strings.ToUpper(state)])
		if state != "" && request.GetState() == remitv1.RunState_RUN_STATE_UNSPECIFIED {
			return usagef("--state: a run is %s, and never %q", runStateWords, state)
		}
		runs, next, err := collect(limit, func(size int32, token string) ([]*remitv1.RunSummary, string, error) {
			request.PageSize = size
			request.PageToken = token
			page, err := s.Review.ListRuns(ctx, &request)
			return page.GetRuns(), page.GetNextPageToken(), err
		})
		if err != nil {
			return err
		}
		s.show(&remitv1.ListRunsResponse{Runs: runs, NextPageToken: next}, func() {
			list(s.printer, runs, "No runs.", []string{"RUN", "STATE", "TOPOLOGY", "SUBJECT", "OPENED", "MESSAGES"}, runRow)
			s.more(next)
		})
		return nil
	})
	cmd.Flags().StringVar(&request.Topology, "topology", "", "only runs of this `topology`")
	cmd.Flags().StringVar(&state, "state", "", "only runs in this `state`: "+runStateWords)
	cmd.Flags().StringVar(&request.Subject, "subject", "", "only runs about exactly this `subject`")
	addLimit(cmd, &limit, 50)
	return cmd
}

func runRow(r *remitv1.RunSummary) []string {
	return []string{r.GetRun(), runStateName(r.GetState()), r.GetTopology(), r.GetSubject(), stamp(r.GetOpenedAt()), fmt.Sprint(r.GetMessages())}
}
