// Package cli is the remit command.
//
// A command is a function that returns a *cobra.Command, in a file of its own, and one line in
// groups. One that calls a server is wrapped in remote; one that does not, in local. Both print
// through a printer, which keeps users' text from steering the terminal.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

type group struct {
	title    string
	commands []*cobra.Command
}

// Help lists commands in the order below.
func init() { cobra.EnableCommandSorting = false }

func groups() []group {
	return []group{
		{"Running:", []*cobra.Command{
			demoCommand(),
			initCommand(),
			devCommand(),
			serveCommand(),
			keyCommand(),
			bootstrapCommand(),
			migrateCommand(),
			adoptCommand(),
		}},
		{"Agents and approvers:", []*cobra.Command{
			executeCommand(),
			proposeCommand(),
			previewCommand(),
			batchCommand(),
			inboxCommand(),
			approveCommand(),
			rejectCommand(),
			cancelCommand(),
			resolveCommand(),
			compensateCommand(),
			getCommand(),
			listCommand(),
			watchCommand(),
			actionsCommand(),
			mcpCommand(),
			loginCommand(),
			logoutCommand(),
			whoamiCommand(),
		}},
		{"Operators:", []*cobra.Command{
			checkCommand(),
			testCommand(),
			schemaCommand(),
			planCommand(),
			shadowCommand(),
			applyCommand(),
			rollbackCommand(),
			bundleCommand(),
			teamCommand(),
			drillCommand(),
			grantCommand(),
			tokenCommand(),
			passkeyCommand(),
			freezeCommand(),
			thawCommand(),
			restoredCommand(),
		}},
		{"Auditors:", []*cobra.Command{
			outcomesCommand(),
			receiptsCommand(),
			exportCommand(),
			verifyCommand(),
			acknowledgeCommand(),
			checkpointCommand(),
			reconcileCommand(),
			breaksCommand(),
			eraseCommand(),
		}},
		{"Designers:", []*cobra.Command{
			topologyCommand(), runCommand(),
		}},
	}
}

// Main runs the process's command line and returns its exit code. The first interrupt asks the
// command to stop, and the second ends the process.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	return Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// Run runs one command line and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := rootCommand(stdout)
	root.SetArgs(append([]string{}, args...)) // nil would mean the process's own
	root.SetIn(stdin)
	root.SetErr(stderr)
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(refuseRepeats(cmd, args), prepareFlags(cmd))
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = usagef("%w\nSee `%s --help`.", err, cmd.CommandPath())
	}
	return report(stderr, err)
}

func rootCommand(stdout io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "remit",
		Short: "An authority kernel for AI agents",
		Long: `Remit stands between AI agents and the systems they can change. Agents ask; Remit decides,
makes the call, finds out what really happened, and keeps receipts.

` + exitCodesHelp,
		Example:       "  remit demo",
		Version:       versionLine(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, g := range groups() {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title})
		for _, cmd := range g.commands {
			cmd.GroupID = g.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(versionCommand())
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetOut(stdout)
	addCobrasOwn(root)
	return root
}

// family is a command that only holds others. Alone, cobra would answer a misspelt one with exit code 0.
func family(name, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:     name,
		Short:   short,
		Example: members[0].Example,
		Args:    cobra.NoArgs,
		RunE:    showHelp,
	}
	cmd.AddCommand(members...)
	return cmd
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// local makes cmd a command that needs no server, and gives it --json.
func local(cmd *cobra.Command, run func(ctx context.Context, out *printer, args []string) error) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out := &printer{w: cmd.OutOrStdout(), json: *asJSON}
		if err := run(cmd.Context(), out, args); err != nil {
			return err
		}
		return out.err
	}
	return cmd
}

// asideOf prints to standard error, for the person and not for a pipe.
func asideOf(cmd *cobra.Command) *printer { return &printer{w: cmd.ErrOrStderr()} }
