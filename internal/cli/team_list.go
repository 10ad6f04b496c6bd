package cli

import (
	"context"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func teamCommand() *cobra.Command {
	return family("team", "List the teams that share this Remit", remote(&cobra.Command{
		Use:     "list",
		Short:   "List the teams that you may administer, plan for or inspect",
		Example: "  remit team list --as operator",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		who, err := remitv1.NewIdentityServiceClient(s.Conn()).GetCaller(ctx, &remitv1.GetCallerRequest{})
		if err != nil {
			return err
		}
		s.show(&remitv1.GetCallerResponse{Teams: who.GetTeams()}, func() {
			list(s.printer, who.GetTeams(), "You oversee no team.", []string{"TEAM", "YOU MAY"}, teamCells)
		})
		return nil
	}))
}

func teamCells(team *remitv1.TeamRights) []string {
	var rights []string
	if team.GetAdministers() {
		rights = append(rights, "administer")
	}
	if team.GetPlans() {
		rights = append(rights, "plan")
	}
	if team.GetInspects() {
		rights = append(rights, "inspect")
	}
	return []string{team.GetName(), commas(rights)}
}
