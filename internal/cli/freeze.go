package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func freezeCommand() *cobra.Command {
	return scoped(&cobra.Command{
		Use:   "freeze",
		Short: "Stop attempts at once: all, or some",
		Long: `Freeze holds the intents that match every flag given, or all of them if none is. Once it returns,
no replica begins an attempt for them. Readback goes on.`,
		Example: "  remit freeze --reason 'incident 12' --as operator\n  remit freeze --principal payer --action 'payment.*' --as operator",
	}, func(ctx context.Context, s *session, f *remitv1.Freeze) (freezeList, error) {
		return s.Authority.Freeze(ctx, &remitv1.FreezeRequest{Principal: f.GetPrincipal(), Action: f.GetAction(), Target: f.GetTarget(), Reason: f.GetReason()})
	})
}

func thawCommand() *cobra.Command {
	return scoped(&cobra.Command{
		Use:     "thaw",
		Short:   "Lift a freeze",
		Long:    "Thaw lifts the freeze that was made with the same flags. What it held goes on.",
		Example: "  remit thaw --principal payer --action 'payment.*' --as operator",
	}, func(ctx context.Context, s *session, f *remitv1.Freeze) (freezeList, error) {
		return s.Authority.Thaw(ctx, &remitv1.ThawRequest{Principal: f.GetPrincipal(), Action: f.GetAction(), Target: f.GetTarget(), Reason: f.GetReason()})
	})
}

type freezeList interface{ GetFreezes() []*remitv1.Freeze }

func scoped(cmd *cobra.Command, call func(context.Context, *session, *remitv1.Freeze) (freezeList, error)) *cobra.Command {
	var scope remitv1.Freeze
	cmd.Args = cobra.NoArgs
	cmd.Flags().StringVar(&scope.Principal, "principal", "", "what this `principal` asks for, or is asked for on its behalf")
	cmd.Flags().StringVar(&scope.Action, "action", "", "actions that match this `pattern`")
	cmd.Flags().StringVar(&scope.Target, "target", "", "what is aimed at this `target`")
	cmd.Flags().StringVar(&scope.Reason, "reason", "", noteUsage)
	return remote(cmd, func(ctx context.Context, s *session, _ []string) error {
		if err := refuseEmpty(cmd, "principal", "action", "target"); err != nil {
			return err
		}
		response, err := call(ctx, s, &scope)
		if err == nil {
			s.show(response, func() { s.freezes(response.GetFreezes()) })
		}
		return err
	})
}

func (p *printer) freezes(freezes []*remitv1.Freeze) {
	header := []string{"FROZEN PRINCIPAL", "ACTION", "TARGET", "SINCE", "BY", "REASON"}
	list(p, freezes, "Nothing is frozen.", header, func(f *remitv1.Freeze) []string {
		return []string{cmp.Or(f.GetPrincipal(), "*"), cmp.Or(f.GetAction(), "*"), cmp.Or(f.GetTarget(), "*"), stamp(f.GetFrozenAt()), f.GetFrozenBy(), f.GetReason()}
	})
}
