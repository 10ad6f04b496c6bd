package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const (
	ttlUsage       = "how long it lives, such as 12h or 90d; the default is until it is revoked"
	newTokenNotice = "Made token %s for %s. It is shown only once."
)

func tokenCommand() *cobra.Command {
	return family("token", "Create, list and revoke bearer tokens", tokenCreateCommand(), tokenListCommand(), tokenRevokeCommand())
}

func tokenCreateCommand() *cobra.Command {
	var ttl span
	cmd := remote(&cobra.Command{
		Use:     "create PRINCIPAL",
		Short:   "Make a token for a principal of the bundle",
		Long:    "Create prints the token alone on standard output. It is never shown again.\n\nIf the active bundle asks that others approve changes, the token is printed at once\nbut signs nobody in until they agree, and create exits with 4.",
		Example: "  remit token create payer --ttl 30d --as operator > payer.token",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		created, err := s.Authority.CreateToken(ctx, &remitv1.CreateTokenRequest{Principal: args[0], Ttl: ttl.proto()})
		if err != nil {
			return err
		}
		s.show(created, func() {
			s.aside().linef(newTokenNotice, created.GetTokenId(), args[0])
			if in := created.GetIntent(); in != nil {
				s.aside().linef("It signs nobody in unless others approve this:")
				s.aside().brief(in)
			}
			s.linef("%s", created.GetToken())
		})
		return untilApproved(created.GetIntent())
	})
	cmd.Flags().Var(&ttl, "ttl", ttlUsage)
	return cmd
}

func tokenListCommand() *cobra.Command {
	var principal string
	cmd := remote(&cobra.Command{
		Use:     "list",
		Short:   "List the live tokens that you could revoke",
		Example: "  remit token list --principal payer --as operator",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		tokens, _, err := collect(0, func(size int32, token string) ([]*remitv1.Token, string, error) {
			page, err := s.Authority.ListTokens(ctx, &remitv1.ListTokensRequest{Principal: principal, PageSize: size, PageToken: token})
			return page.GetTokens(), page.GetNextPageToken(), err
		})
		if err != nil {
			return err
		}
		s.show(&remitv1.ListTokensResponse{Tokens: tokens}, func() {
			list(s.printer, tokens, "No tokens.", []string{"ID", "PRINCIPAL", "CREATED", "EXPIRES"}, func(t *remitv1.Token) []string {
				return []string{t.GetId(), t.GetPrincipal(), stamp(t.GetCreatedAt()), cmp.Or(stamp(t.GetExpires()), "never")}
			})
		})
		return nil
	})
	cmd.Flags().StringVar(&principal, "principal", "", "only this `principal`'s")
	return cmd
}

func tokenRevokeCommand() *cobra.Command {
	var reason string
	cmd := remote(&cobra.Command{
		Use:     "revoke TOKEN_ID",
		Short:   "End a token, and void what still rests on it",
		Example: "  remit token revoke TOKEN_ID --reason leaked --as operator",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		response, err := s.Authority.RevokeToken(ctx, &remitv1.RevokeTokenRequest{TokenId: args[0], Reason: reason})
		if err == nil {
			s.show(response, func() { s.linef("Revoked token %s.", args[0]) })
		}
		return err
	})
	cmd.Flags().StringVar(&reason, "reason", "", noteUsage)
	return cmd
}
