package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/demo"
	"github.com/remit/remit/internal/demo/bank"
)

func demoCommand() *cobra.Command { return demoAgainst(demo.NewBank()) }

func demoAgainst(b *bank.Bank) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "See the whole story in one run, with no set-up",
		Long: `Demo starts a private Postgres, a Remit server and a small bank that loses messages on cue, and pays
some invoices. Every line reports what happened, and it fails if the bank's books disagree.`,
		Example: "  remit demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return demo.Run(cmd.Context(), b, demoScreen{&printer{w: cmd.OutOrStdout()}})
		},
	}
}

type demoScreen struct{ out *printer }

func (s demoScreen) Line(text string) { s.out.linef("%s", text) }

func (s demoScreen) Receipts(indent string, story []*client.Receipt) {
	var table strings.Builder
	(&printer{w: &table}).table(timeline(story))
	for line := range strings.Lines(table.String()) {
		s.out.write(indent + line)
	}
}
