package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func checkpointCommand() *cobra.Command {
	var out string
	cmd := remote(&cobra.Command{
		Use:   "checkpoint",
		Short: "Get the signed head of the log, to keep",
		Long: `Checkpoint prints a few signed lines that commit to every receipt so far. Keep them where the
operator cannot reach them: ` + "`remit verify --checkpoint`" + ` then proves that no such receipt has changed or gone.`,
		Example: "  remit checkpoint --out january.checkpoint --as auditor",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		if err := refuseEmpty(s.cmd, "out"); err != nil {
			return err
		}
		head, err := s.Audit.GetCheckpoint(ctx, &remitv1.GetCheckpointRequest{Witnessed: true})
		if err == nil && out != "" {
			err = createWhole(out, func(w io.Writer) error {
				_, err := io.WriteString(w, head.GetCheckpoint())
				return err
			})
		}
		if err != nil {
			return err
		}
		s.warnOfWitnesses(head.GetWitnesses())
		s.show(head, func() {
			if out != "" {
				s.linef("Wrote a checkpoint of %d receipts to %s.", head.GetSize(), out)
				return
			}
			for line := range strings.Lines(head.GetCheckpoint()) {
				s.linef("%s", strings.TrimSuffix(line, "\n"))
			}
		})
		return nil
	})
	cmd.Flags().StringVar(&out, "out", "", "write it to this new `file`")
	return cmd
}

func (s *session) warnOfWitnesses(answers []*remitv1.Cosigning) {
	for _, answer := range answers {
		if answer.GetProblem() != "" {
			s.aside().linef("The witness %s has not cosigned it: %s.", answer.GetWitness(), answer.GetProblem())
		}
	}
}
