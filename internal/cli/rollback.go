package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/bundle"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func rollbackCommand() *cobra.Command {
	var f applyFlags
	return f.addTo("go back only in the folder of this `team`", remote(&cobra.Command{
		Use:   "rollback [DIGEST]",
		Short: "Make the previous bundle, or an earlier one, active again",
		Long: "Rollback applies the bundle that was active before this one, so a second rollback undoes the first.\n" +
			"To go further back, name a digest from `remit bundle list`. Spending and revocations stay.\n\n" +
			"With teams, it goes back to the previous root and keeps their folders, or with --team only to that\nteam's previous folder.\n\n" + approvedChangeHelp,
		Example: "  remit rollback --note 'blocks the payroll' --as operator\n  remit rollback --team billing",
		Args:    cobra.MaximumNArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		if err := refuseEmpty(s.cmd, "if-active", "replace-team"); err != nil {
			return err
		}
		// This is read before the history, so that a change between the two is refused and not undone.
		active, err := s.activeDigest(ctx, f.team)
		if err != nil {
			return err
		}
		f.ifActive = cmp.Or(f.ifActive, active)
		previous, err := s.beforeLastChange(ctx, f.team, active)
		if err != nil {
			return err
		}
		earlier, err := s.stored(ctx, append(args, previous)[0], f.team)
		if err != nil {
			return err
		}
		if f.team != "" && len(earlier.GetFiles()) == 0 {
			return fmt.Errorf("the team %s had no folder in bundle %s, so there is none to go back to", f.team, short(earlier.GetDigest()))
		}
		err = s.apply(ctx, bundle.Change{Team: f.team, Files: earlier.GetFiles(), Replace: f.replace}, f)
		if f.team == "" && status.Code(err) == codes.InvalidArgument {
			return s.withNewerTeams(ctx, earlier, args, err)
		}
		return err
	}))
}

// withNewerTeams adds to a refused rollback the command that also removes the folders of the teams that the
// earlier root does not declare.
func (s *session) withNewerTeams(ctx context.Context, earlier *remitv1.GetBundleResponse, args []string, refused error) error {
	active, err := s.Authority.GetBundle(ctx, &remitv1.GetBundleRequest{})
	if err != nil {
		return refused
	}
	root, err := bundle.Load(bundle.Files(earlier.GetFiles()).Split()[""])
	if err != nil {
		return refused
	}
	var newer []string
	for _, team := range slices.Sorted(maps.Keys(bundle.Files(active.GetFiles()).Split())) {
		if _, declared := root.Teams[team]; team != "" && !declared {
			newer = append(newer, team)
		}
	}
	if len(newer) == 0 {
		return refused
	}
	command := slices.Concat([]string{"remit rollback"}, args, []string{"--replace-team", strings.Join(newer, ",")})
	return usagef("%v\nBundle %s does not declare %s. To go back to it and remove what they have applied, run `%s`",
		client.AsCallError(refused), short(earlier.GetDigest()), commas(newer), strings.Join(command, " "))
}

// activeDigest is empty if no bundle has been applied. A team's administrator may ask only about the team.
func (s *session) activeDigest(ctx context.Context, team string) (string, error) {
	if team != "" {
		active, err := s.Authority.GetBundle(ctx, &remitv1.GetBundleRequest{Team: team})
		return active.GetDigest(), err
	}
	latest, err := s.latestActivation(ctx, &remitv1.ListBundlesRequest{})
	return latest.GetDigest(), err
}

// beforeLastChange gives the bundle that was active until a team's folder, or else the root, last changed.
func (s *session) beforeLastChange(ctx context.Context, team, active string) (string, error) {
	latest, err := s.latestActivation(ctx, &remitv1.ListBundlesRequest{Team: team, RootOnly: team == ""})
	switch {
	case err != nil || latest.GetPrevious() != "":
		return latest.GetPrevious(), err
	case team != "":
		return "", fmt.Errorf("the team %s has had no other folder, so there is none to go back to", team)
	case latest.GetDigest() != active:
		return "", errors.New("no other root has been active, so there is none to go back to; for a team's folder, give --team")
	}
	return "", errors.New("no other bundle has been active, so there is none to go back to")
}
