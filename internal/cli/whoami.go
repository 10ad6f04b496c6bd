package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func whoamiCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "whoami",
		Short:   "Show which principal your credential signs in",
		Example: "  remit whoami --as payer",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		who, err := remitv1.NewIdentityServiceClient(s.Conn()).GetCaller(ctx, &remitv1.GetCallerRequest{})
		if err == nil {
			s.show(who, func() { s.linef("%s", callerText(who)) })
		}
		return err
	})
}

func callerText(who *remitv1.GetCallerResponse) string {
	if len(who.GetGroups()) == 0 {
		return fmt.Sprintf("%s (%s)", who.GetPrincipal(), who.GetKind())
	}
	return fmt.Sprintf("%s (%s; in %s)", who.GetPrincipal(), who.GetKind(), strings.Join(who.GetGroups(), ", "))
}
