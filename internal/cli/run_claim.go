package cli

import (
	"context"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func claimCommand() *cobra.Command {
	var wait, lease span
	cmd := remote(&cobra.Command{
		Use:     "claim TOPOLOGY [TASK]",
		Short:   "Lease your oldest ready task in any run, and get its inputs",
		Long:    "Claim exits with 0 if it got a task, and 4 if none was ready. Without TASK it takes any of yours.",
		Example: "  remit run claim reimbursement amount --wait 1m --as calculator",
		Args:    cobra.RangeArgs(1, 2),
	}, func(ctx context.Context, s *session, args []string) error {
		request := &remitv1.ClaimTaskRequest{Topology: args[0], Wait: wait.proto(), Lease: lease.proto()}
		if len(args) > 1 {
			request.Task = args[1]
		}
		claim, err := s.Exchange.ClaimTask(ctx, request)
		if err != nil {
			return err
		}
		if claim.GetRun() == "" {
			s.show(claim, func() { s.linef("No task is ready.") })
			return exit{code: exitWaiting}
		}
		s.show(claim, func() { s.claimed(claim) })
		return nil
	})
	cmd.Flags().Var(&wait, "wait", "how long to wait for a task")
	cmd.Flags().Var(&lease, "lease", "how long the lease lasts, up to 1h (default 1m)")
	return cmd
}

func (p *printer) claimed(c *remitv1.ClaimTaskResponse) {
	effect := c.GetInputs().GetEffect()
	p.fields([][]string{
		{"Run", c.GetRun()}, {"Subject", c.GetSubject()}, {"Task", placeText(c.GetTask(), c.GetSlot())},
		{"Lease", c.GetLease()}, {"Until", stamp(c.GetLeasedUntil())}, {"Effect", effect.GetAction()}, {"Key", effect.GetIdempotencyKey()},
	})
	p.linef("")
	p.gathered(c.GetInputs())
}

func extendCommand() *cobra.Command {
	var length span
	cmd := remote(&cobra.Command{
		Use:     "extend LEASE",
		Short:   "Keep a task that you have claimed for longer",
		Example: "  remit run extend LEASE --for 10m --as calculator",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		extended, err := s.Exchange.ExtendLease(ctx, &remitv1.ExtendLeaseRequest{Lease: args[0], Duration: length.proto()})
		if err == nil {
			s.show(extended, func() { s.linef("The lease lasts until %s.", stamp(extended.GetLeasedUntil())) })
		}
		return err
	})
	cmd.Flags().Var(&length, "for", "how long it lasts from now, up to 1h (default 1m)")
	return cmd
}

func releaseCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "release LEASE",
		Short:   "Give back a task that you have claimed",
		Example: "  remit run release LEASE --as calculator",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		released, err := s.Exchange.ExtendLease(ctx, &remitv1.ExtendLeaseRequest{Lease: args[0], Release: true})
		if err == nil {
			s.show(released, func() { s.linef("You no longer hold the lease.") })
		}
		return err
	})
}

func tasksCommand() *cobra.Command {
	var request remitv1.ListTasksRequest
	var limit uint
	cmd := remote(&cobra.Command{
		Use:     "tasks",
		Short:   "List the ready tasks that you may do, oldest first",
		Example: "  remit run tasks --topology reimbursement --as assessor",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		if err := refuseEmpty(s.cmd, "topology", "task"); err != nil {
			return err
		}
		tasks, next, err := collect(limit, func(size int32, token string) ([]*remitv1.ReadyTask, string, error) {
			request.PageSize = size
			request.PageToken = token
			page, err := s.Exchange.ListTasks(ctx, &request)
			return page.GetTasks(), page.GetNextPageToken(), err
		})
		if err != nil {
			return err
		}
		s.show(&remitv1.ListTasksResponse{Tasks: tasks, NextPageToken: next}, func() {
			list(s.printer, tasks, "No task is ready.", []string{"RUN", "TOPOLOGY", "SUBJECT", "TASK", "READY", "DEADLINE", "LEASED BY"}, taskRow)
			s.more(next)
		})
		return nil
	})
	cmd.Flags().StringVar(&request.Topology, "topology", "", "only in runs of this `topology`")
	cmd.Flags().StringVar(&request.Task, "task", "", "only this `task`")
	addLimit(cmd, &limit, 50)
	return cmd
}

func taskRow(t *remitv1.ReadyTask) []string {
	return []string{
		t.GetRun(), t.GetTopology(), t.GetSubject(), placeText(t.GetTask(), t.GetSlot()), stamp(t.GetReadySince()), stamp(t.GetDeadline()), t.GetLeasedBy(),
	}
}
