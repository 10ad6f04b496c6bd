package cli

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// maxHintedTeams is how many teams a hint names.
const maxHintedTeams = 5

// withTeamHint adds the caller's teams to a refusal, if the command takes --team and was given none of them.
func (s *session) withTeamHint(ctx context.Context, refused error) error {
	flag := s.cmd.Flags().Lookup("team")
	if flag == nil {
		return refused
	}
	given := flag.Value.String()
	denied := status.Code(refused) == codes.PermissionDenied
	if !denied && (given == "" || status.Code(refused) != codes.InvalidArgument) {
		return refused
	}
	who, err := remitv1.NewIdentityServiceClient(s.Conn()).GetCaller(ctx, &remitv1.GetCallerRequest{})
	if err != nil {
		return refused
	}
	var flags []string
	for _, team := range who.GetTeams() {
		switch name := team.GetName(); {
		case name == given:
			return refused
		case strings.EqualFold(name, given):
			return fmt.Errorf("%w\nA team's name is in lower case; give --team %s", refused, name)
		default:
			flags = append(flags, "--team "+name)
		}
	}
	switch {
	case !denied, len(flags) == 0, who.GetInspectsAll():
		return refused
	case len(flags) > maxHintedTeams:
		return fmt.Errorf("%w\nTo act on a team that you oversee, give --team; `remit team list` names them", refused)
	}
	return fmt.Errorf("%w\nTo act on a team that you oversee, give %s; `remit team list` says what you may do there", refused, strings.Join(flags, " or "))
}
