package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func runCommand() *cobra.Command {
	return family("run", "Open a run of a topology, and work in it",
		openRunCommand(), gatherCommand(), sendCommand(), receiveCommand(), artefactCommand(), activateCommand(), getRunCommand(),
		claimCommand(), extendCommand(), releaseCommand(), tasksCommand(), listRunsCommand(), cancelRunCommand())
}

func openRunCommand() *cobra.Command {
	var key string
	var without []string
	cmd := remote(&cobra.Command{
		Use:     "open TOPOLOGY SUBJECT",
		Short:   "Start a run, and print its id",
		Example: "  remit run open reimbursement claim-77 --as intake",
		Args:    cobra.ExactArgs(2),
	}, func(ctx context.Context, s *session, args []string) error {
		usualKey := args[0] + "/" + args[1]
		var edges []*client.Edge
		for _, text := range without {
			from, to, ok := strings.Cut(text, ":")
			if !ok {
				return usagef("--without %q must name two tasks, as in FROM:TO", text)
			}
			edges = append(edges, &client.Edge{FromTask: from, ToTask: to})
		}
		if len(edges) > 0 {
			// A trial must not take the key of the real run.
			usualKey = fmt.Sprintf("trial/%x", sha256.Sum256(fmt.Append(nil, usualKey, without)))
		}
		run, err := s.OpenTrial(ctx, args[0], args[1], cmp.Or(key, usualKey), edges...)
		if err == nil {
			s.show(&remitv1.OpenRunResponse{Run: run.ID}, func() { s.linef("%s", run.ID) })
		}
		return err
	})
	cmd.Flags().StringVar(&key, "key", "", "the idempotency `key` (default TOPOLOGY/SUBJECT); another opens a second run")
	cmd.Flags().StringArrayVar(&without, "without", nil, "leave out the edge `FROM:TO`; the run is then a trial, and gives no evidence")
	return cmd
}

func gatherCommand() *cobra.Command {
	var request remitv1.GatherRequest
	var wait span
	cmd := remote(&cobra.Command{
		Use:     "gather RUN TASK",
		Short:   "Get a task's inputs, and the basis for its result",
		Long:    "Gather exits with 0 once the inputs are in, 4 while they are not, and 7 if they never will be.",
		Example: "  remit run gather RUN amount --wait 1m --as calculator",
		Args:    cobra.ExactArgs(2),
	}, func(ctx context.Context, s *session, args []string) error {
		request.Run = args[0]
		request.Task = args[1]
		request.Wait = wait.proto()
		g, err := s.Exchange.Gather(ctx, &request)
		if err != nil {
			return err
		}
		s.show(g, func() { s.gathered(g) })
		switch g.GetState() {
		case remitv1.GatherState_GATHER_STATE_READY:
			return nil
		case remitv1.GatherState_GATHER_STATE_WAITING, remitv1.GatherState_GATHER_STATE_DORMANT:
			return exit{code: exitWaiting}
		default:
			return exit{code: exitFailed}
		}
	})
	cmd.Flags().StringVar(&request.Slot, "slot", "", "the `slot`, if the task can have several")
	cmd.Flags().Var(&wait, "wait", "how long to wait for the inputs")
	return cmd
}

func receiveCommand() *cobra.Command {
	var request remitv1.ReceiveRequest
	var wait span
	cmd := remote(&cobra.Command{
		Use:     "receive RUN",
		Short:   "List the messages that have reached you",
		Example: "  remit run receive RUN --wait 1m --as rule-reader",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		request.Run = args[0]
		request.Wait = wait.proto()
		mail, err := s.Exchange.Receive(ctx, &request)
		if err != nil {
			return err
		}
		s.show(mail, func() {
			s.messages(mail.GetMessages())
			for _, envelope := range mail.GetEnvelopes() {
				s.linef("%s", summaryText(envelope))
			}
			s.linef("The run is %s. Go on with --after %d.", runStateName(mail.GetState()), mail.GetNext())
		})
		return nil
	})
	cmd.Flags().Int32Var(&request.After, "after", 0, "the `cursor` that the last call printed")
	cmd.Flags().Var(&wait, "wait", "how long to wait for a first message")
	cmd.Flags().BoolVar(&request.Envelopes, "envelopes", false, "print Redis Streams envelopes")
	return cmd
}

func artefactCommand() *cobra.Command {
	var bodyFile string
	cmd := remote(&cobra.Command{
		Use:     "artefact HANDLE",
		Aliases: []string{"artifact"},
		Short:   "Read one message, and see what it is built on",
		Example: "  remit run artefact HANDLE --body receipts.pdf --as approver",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		a, err := s.Artefact(ctx, args[0])
		if err != nil {
			return err
		}
		s.show(a, func() { s.artefact(a) })
		if bodyFile == "" {
			return nil
		}
		return os.WriteFile(bodyFile, a.GetBody(), 0o600)
	})
	cmd.Flags().StringVar(&bodyFile, "body", "", "write the body to this `file`")
	return cmd
}

func activateCommand() *cobra.Command {
	var reason string
	cmd := remote(&cobra.Command{
		Use:     "activate RUN ROUTE",
		Short:   "Wake a route that names you in its by",
		Example: "  remit run activate RUN second-opinion --reason 'the totals differ' --as assessor",
		Args:    cobra.ExactArgs(2),
	}, func(ctx context.Context, s *session, args []string) error {
		err := s.Run(args[0]).Activate(ctx, args[1], reason)
		if err == nil {
			s.show(&remitv1.ActivateRouteResponse{Run: args[0]}, func() { s.linef("The route %s is awake.", args[1]) })
		}
		return err
	})
	cmd.Flags().StringVar(&reason, "reason", "", noteUsage)
	return cmd
}

func getRunCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "get RUN",
		Short:   "Show where a run stands",
		Example: "  remit run get RUN --as coordinator",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		run, err := s.Run(args[0]).Get(ctx)
		if err == nil {
			s.show(run, func() { s.standingOfRun(run) })
		}
		return err
	})
}
