package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func freezeCommand() *cobra.Command {
	cmd := scoped(&cobra.Command{
		Use:   "freeze",
		Short: "Stop attempts at once: all, or some",
		Long: `Freeze holds the intents that match every flag given, or all of them if none is. Once it returns,
no replica begins an attempt for them. Readback goes on. A frozen principal cannot approve or resolve,
and the approvals that it has given are held.`,
		Example: "  remit freeze --reason 'incident 12' --as operator\n  remit freeze --principal payer --action 'payment.*' --as operator",
	}, func(ctx context.Context, s *session, f *remitv1.Freeze) (freezeList, error) {
		response, err := s.Authority.Freeze(ctx, &remitv1.FreezeRequest{Principal: f.GetPrincipal(), Action: f.GetAction(), Target: f.GetTarget(), Reason: f.GetReason()})
		if response.GetNotRecorded() {
			s.aside().linef("You had frozen it before, so nothing more was recorded.")
		} else if response.GetAlreadyFrozen() {
			s.aside().linef("It was frozen already. Your freeze is recorded beside that one, and one thaw lifts both.")
		}
		return response, err
	})
	cmd.AddCommand(freezeListCommand(), freezeHistoryCommand())
	return cmd
}

func thawCommand() *cobra.Command {
	var version string
	cmd := scoped(&cobra.Command{
		Use:     "thaw",
		Short:   "Lift a freeze",
		Long:    "Thaw lifts the freeze that was made with the same flags. What it held goes on; `remit freeze list` says what that is.",
		Example: "  remit thaw --principal payer --action 'payment.*' --as operator",
	}, func(ctx context.Context, s *session, f *remitv1.Freeze) (freezeList, error) {
		if err := refuseEmpty(s.cmd, "if-version"); err != nil {
			return nil, err
		}
		return s.Authority.Thaw(ctx, &remitv1.ThawRequest{
			Principal: f.GetPrincipal(), Action: f.GetAction(), Target: f.GetTarget(), Reason: f.GetReason(), IfVersion: version,
		})
	})
	cmd.Flags().StringVar(&version, "if-version", "", "thaw only if nobody has frozen it again since it had this `version`")
	return cmd
}

type freezeList interface{ GetFreezes() []*remitv1.Freeze }

func scoped(cmd *cobra.Command, call func(context.Context, *session, *remitv1.Freeze) (freezeList, error)) *cobra.Command {
	var scope remitv1.Freeze
	var team string
	cmd.Args = cobra.NoArgs
	cmd.Flags().StringVar(&team, "team", "", "all the actions of this `team`")
	cmd.Flags().StringVar(&scope.Principal, "principal", "", "what this `principal` asks for, or is asked for on its behalf")
	cmd.Flags().StringVar(&scope.Action, "action", "", "actions that match this `pattern`")
	cmd.Flags().StringVar(&scope.Target, "target", "", "what is aimed at this `target`")
	cmd.Flags().StringVar(&scope.Reason, "reason", "", noteUsage)
	return remote(cmd, func(ctx context.Context, s *session, _ []string) (err error) {
		if err := refuseEmpty(cmd, "team", "principal", "action", "target"); err != nil {
			return err
		}
		scope.Action, err = actionsOfTeam(team, scope.GetAction())
		if err != nil {
			return err
		}
		response, err := call(ctx, s, &scope)
		if err == nil {
			s.show(response, func() { s.freezes(response.GetFreezes()) })
		}
		return err
	})
}

// freezes gives each repeat a row of its own.
func (p *printer) freezes(freezes []*remitv1.Freeze) {
	var rows [][]string
	for _, f := range freezes {
		rows = append(rows, append(scopeCells(f), stamp(f.GetFrozenAt()), f.GetFrozenBy(), f.GetReason()))
		for _, repeat := range f.GetRepeats() {
			rows = append(rows, append(scopeCells(f), stamp(repeat.GetTime()), repeat.GetActor(), repeat.GetReason()))
		}
	}
	list(p, rows, "Nothing is frozen.", []string{"FROZEN PRINCIPAL", "ACTION", "TARGET", "SINCE", "BY", "REASON"}, slices.Clone)
}

type freezeScope interface {
	GetPrincipal() string
	GetAction() string
	GetTarget() string
}

func scopeCells(s freezeScope) []string {
	return []string{cmp.Or(s.GetPrincipal(), "*"), cmp.Or(s.GetAction(), "*"), cmp.Or(s.GetTarget(), "*")}
}
