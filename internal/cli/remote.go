package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/client"
)

// session is what a command that calls a server works with.
type session struct {
	*client.Client
	*printer
	cmd *cobra.Command
}

func (s *session) aside() *printer { return asideOf(s.cmd) }

// remote makes cmd a command that calls a server, and gives it the flags that they all share.
func remote(cmd *cobra.Command, run func(ctx context.Context, s *session, args []string) error) *cobra.Command {
	var c connection
	c.addFlags(cmd.Flags())
	cmd.MarkFlagsMutuallyExclusive("as", "token")
	completeWith(cmd, "as", func() []string { return c.principals(cmd) })
	return local(cmd, func(ctx context.Context, out *printer, args []string) error {
		config, err := c.config(cmd.Flags())
		if err == nil && !tokenGiven(cmd.Flags()) {
			err = c.useLogin(ctx, &config)
		}
		if err != nil {
			return err
		}
		remit, err := client.New(config)
		if err != nil {
			return usagef("%w", err)
		}
		defer remit.Close()
		s := &session{Client: remit, printer: out, cmd: cmd}
		return s.withTeamHint(ctx, explain(run(ctx, s, args), config))
	})
}

// explain turns the error of a call into words that say what to do next.
func explain(err error, config client.Config) error {
	if _, fromCall := status.FromError(err); err == nil || !fromCall || errors.Is(err, client.ErrUnknown) {
		return err
	}
	switch failure := client.AsCallError(err); {
	case failure.Code == codes.Unauthenticated && config.Token == "":
		return fmt.Errorf("%w\nRun `remit login`, or give --token or REMIT_TOKEN, or --as PRINCIPAL beside `remit dev`", failure)
	case failure.Code == codes.Unavailable && failure.Reason == "":
		return fmt.Errorf("no answer from Remit at %s; check --addr and the TLS flags, or start one with `remit dev`\n%w", config.Addr, failure)
	default:
		return failure
	}
}
