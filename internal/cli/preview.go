package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func previewCommand() *cobra.Command {
	var flags proposalFlags
	cmd := remote(&cobra.Command{
		Use:     "preview ACTION [name=text | name:=json]...",
		Short:   "Explain how a proposal would be decided",
		Long:    "Preview shows the grants, the policy's answer and the call. It stores nothing, and exits as\npropose would.\n\n" + paramsHelp,
		Example: "  remit preview " + paymentExample + " --as payer",
		Args:    cobra.MinimumNArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		given, err := flags.proposal(s.cmd, args)
		if err != nil {
			return err
		}
		proposal, err := given.Proto()
		if err != nil {
			return err
		}
		preview, err := s.Intents.Preview(ctx, &remitv1.PreviewRequest{Proposal: proposal})
		if err != nil {
			return err
		}
		s.show(preview, func() { s.preview(preview) })
		if outcome := decided(preview.GetIntent()); outcome != nil {
			return exit{code: exitCode(outcome)}
		}
		return nil
	})
	flags.addTo(cmd)
	return cmd
}

func (p *printer) preview(preview *remitv1.PreviewResponse) {
	p.full(preview.GetIntent())
	p.linef("")
	list(p, preview.GetGrants(), "No grant comes close.", []string{"GRANT", "RIGHT", "COVERS IT"}, func(m *remitv1.GrantMatch) []string {
		return []string{m.GetGrant(), m.GetRight(), cmp.Or(optional(joined(m.GetGaps(), (*remitv1.Reason).GetMessage), "no: %s"), "yes")}
	})
	p.linef("")
	switch policy := preview.GetPolicy(); {
	case policy == nil:
		p.linef("The policy gave no answer.")
	case policy.GetAllow():
		p.linef("The policy allows it%s.", optional(joined(policy.GetApprovals(), requirementText), ", with approval by %s"))
	default:
		p.linef("The policy does not allow it: %s.", cmp.Or(commas(policy.GetDeny()), "no allow rule holds"))
	}
	p.linef("Nothing was stored or sent.")
}
