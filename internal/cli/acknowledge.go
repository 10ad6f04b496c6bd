package cli

import (
	"context"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func acknowledgeCommand() *cobra.Command {
	var note string
	cmd := remote(&cobra.Command{
		Use:   "acknowledge POSITIONS... --note TEXT",
		Short: "Own up, in the log, to faults that verify finds",
		Long: `Acknowledge writes a receipt that names findings of ` + "`remit verify`" + `, each by its positions exactly as verify
gives them. Later exports then verify, and list those findings with your name and note, for good. It needs administer.`,
		Example: "  remit acknowledge 8 120-4688 --note 'incident 2030-07' --as operator",
		Args:    cobra.MinimumNArgs(1),
	}, func(ctx context.Context, s *session, findings []string) error {
		response, err := s.Audit.Acknowledge(ctx, &remitv1.AcknowledgeRequest{Findings: findings, Note: note})
		if err == nil {
			s.show(response, func() { s.linef("Acknowledged %s. Export again, and verify that.", commas(findings)) })
		}
		return err
	})
	cmd.Flags().StringVar(&note, "note", "", "`text` that says what happened and what was done")
	cobra.CheckErr(cmd.MarkFlagRequired("note"))
	return cmd
}
