package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func shadowCommand() *cobra.Command {
	return family("shadow", "Compare a candidate bundle with the active one on live traffic", shadowStartCommand(), shadowShowCommand(), shadowStopCommand())
}

func shadowStartCommand() *cobra.Command {
	var candidate changeFlags
	cmd := remote(&cobra.Command{
		Use:     "start DIR",
		Short:   "Compare a bundle with the active one from now on",
		Long:    "Start has every new decision made again under a candidate, off the request path. The candidate\ndecides nothing and calls no target. The root and each team have one shadow: this replaces the\nearlier one, and what it found.",
		Example: "  remit shadow start ./bundle --as operator\n  remit shadow start . --team billing",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		change, err := s.readChange(args[0], candidate)
		if err != nil {
			return err
		}
		started, err := s.Authority.StartShadow(ctx, &remitv1.StartShadowRequest{Files: change.Files, Team: candidate.team, ReplaceTeams: candidate.replace})
		if err == nil {
			s.show(started, func() {
				s.warn(started.GetWarnings())
				show := "remit shadow show" + optional(candidate.team, " --team %s")
				s.linef("Shadowing bundle %s. `%s` lists where it disagrees.", short(started.GetDigest()), show)
			})
		}
		return err
	})
	candidate.addTo(cmd, teamFolderUsage)
	return cmd
}

func addShadowTeam(cmd *cobra.Command, team *string) {
	addTeam(cmd, team, "the shadow of this `team`, and not the root's")
}

func shadowShowCommand() *cobra.Command {
	var limit uint
	var team string
	cmd := remote(&cobra.Command{
		Use:     "show",
		Short:   "List where the shadow has disagreed, newest first",
		Example: "  remit shadow show --as operator",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) (err error) {
		whole := &remitv1.GetShadowResponse{}
		whole.Differences, whole.NextPageToken, err = collect(limit, func(size int32, token string) ([]*remitv1.Difference, string, error) {
			page, err := s.Authority.GetShadow(ctx, &remitv1.GetShadowRequest{PageSize: size, PageToken: token, Team: team})
			whole.Shadow = cmp.Or(whole.Shadow, page.GetShadow())
			return page.GetDifferences(), page.GetNextPageToken(), err
		})
		if err != nil {
			return err
		}
		s.show(whole, func() {
			s.differences("Intents that it would have decided otherwise:", whole.GetDifferences())
			s.more(whole.GetNextPageToken())
			s.summary("Bundle "+short(whole.GetShadow().GetDigest())+", shadowed by "+whole.GetShadow().GetStartedBy()+":", whole.GetShadow().GetSummary())
		})
		return nil
	})
	addLimit(cmd, &limit, 50)
	addShadowTeam(cmd, &team)
	return cmd
}

func shadowStopCommand() *cobra.Command {
	var team string
	cmd := remote(&cobra.Command{
		Use:     "stop",
		Short:   "End the shadow, and forget what it found",
		Example: "  remit shadow stop --as operator",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		stopped, err := s.Authority.StopShadow(ctx, &remitv1.StopShadowRequest{Team: team})
		if err == nil {
			s.show(stopped, func() { s.linef("Bundle %s is no longer shadowed.", short(stopped.GetDigest())) })
		}
		return err
	})
	addShadowTeam(cmd, &team)
	return cmd
}
