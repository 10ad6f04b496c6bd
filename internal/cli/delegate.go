package cli

import (
	"context"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func delegateCommand() *cobra.Command {
	request := &remitv1.DelegateRequest{MaxAmount: map[string]int64{}}
	var to, name string
	var ttl span
	var depth int32
	cmd := remote(&cobra.Command{
		Use:   "delegate GRANT {--to PRINCIPAL | --new NAME}",
		Short: "Hand on a part of one of your grants",
		Long: `Delegate makes a grant below one of yours. What you leave out is inherited, and what is wider is
refused. With --new it also makes a sub-agent, and prints its token, which is never shown again.`,
		Example: `  remit grant delegate pay-invoices --new worker-1 --rights propose,execute \
    --max-amount EUR=5000 --budget amount=20000,unit=EUR,per=total --ttl 1h --as payer`,
		Args: cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		if err := refuseEmpty(s.cmd, "to", "new", "rights", "action", "resource", "purpose"); err != nil {
			return err
		}
		request.Parent = args[0]
		request.Ttl = ttl.proto()
		request.Subject = &remitv1.DelegateRequest_To{To: to}
		if name != "" {
			request.Subject = &remitv1.DelegateRequest_NewPrincipal{NewPrincipal: name}
		}
		if s.cmd.Flags().Changed("depth") {
			request.Depth = &depth
		}
		made, err := s.Authority.Delegate(ctx, request)
		if err != nil {
			return err
		}
		s.show(made, func() {
			cells := branch{grant: made.GetGrant()}.cells()
			s.fields([][]string{
				{"Grant", cells[0]}, {"To", cells[1]}, {"Rights", cells[2]}, {"Actions", cells[3]}, {"Resources", cells[4]},
				{"Limits", cells[5]}, {"Token id", made.GetTokenId()}, {"Token", made.GetToken()},
			})
		})
		return nil
	})
	flags := cmd.Flags()
	flags.StringVar(&to, "to", "", "give it to this `principal`, which exists")
	flags.StringVar(&name, "new", "", "give it to a new sub-agent with this `name`")
	flags.StringSliceVar(&request.Rights, "rights", nil, "only these `rights`")
	flags.StringArrayVar(&request.Actions, "action", nil, "only actions that match this `pattern`; may be repeated")
	flags.StringArrayVar(&request.Resources, "resource", nil, "only resources that match this `pattern`; may be repeated")
	flags.StringArrayVar(&request.Purposes, "purpose", nil, "only purposes that match this `pattern`; may be repeated")
	flags.Var(caps(request.MaxAmount), "max-amount", "the most for one intent, as `UNIT=AMOUNT` in minor units")
	flags.Var((*budgets)(&request.Budgets), "budget", "a further budget, such as count=10,rolling=1h; may be repeated")
	flags.Var(&ttl, "ttl", "how long it lives")
	flags.Int32Var(&depth, "depth", 0, "how many `levels` of delegation may hang below it")
	cmd.MarkFlagsOneRequired("to", "new")
	cmd.MarkFlagsMutuallyExclusive("to", "new")
	return cmd
}
