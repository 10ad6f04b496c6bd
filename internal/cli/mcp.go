package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit/remit/server/mcp"
)

func mcpCommand() *cobra.Command {
	wait := mcp.UsualWait
	cmd := remote(&cobra.Command{
		Use:   "mcp",
		Short: "Offer your actions as MCP tools on standard input and output",
		Long: `Mcp is for an MCP client that starts its servers as commands. Each action that you may propose is a tool.
If you take part in a topology, you also get tools to work in its runs.
A client that can use a URL needs no command: give it /mcp on the server's HTTP port.`,
		Example: "  remit mcp --as payer\n  REMIT_TOKEN=... remit mcp --addr remit.example.com:7400",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		err := mcp.Serve(ctx, s.Conn(), wait, s.cmd.InOrStdin(), s.cmd.OutOrStdout())
		if ctx.Err() != nil {
			err = nil // a signal is how a client ends its server
		}
		return err
	})
	cmd.AddCommand(mcpSyncCommand())
	cmd.Flags().Func("wait", "let a call take this `long` before the model is told to call remit_wait (default "+wait.String()+")", func(text string) (err error) {
		wait, err = mcp.ParseWait(text)
		return err
	})
	return cmd
}
