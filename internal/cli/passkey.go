package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func passkeyCommand() *cobra.Command {
	return family("passkey", "List, confirm and revoke the passkeys that sign approvals", passkeyListCommand(), passkeyConfirmCommand(), passkeyRevokeCommand())
}

func passkeyListCommand() *cobra.Command {
	var principal string
	cmd := remote(&cobra.Command{
		Use:     "list",
		Short:   "List the passkeys that you may see",
		Long:    "List shows the passkeys that have not been revoked. People enrol their own, on the console's Passkeys page.",
		Example: "  remit passkey list --as operator",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		keys, _, err := collect(0, func(size int32, token string) ([]*remitv1.Passkey, string, error) {
			page, err := s.Identity.ListPasskeys(ctx, &remitv1.ListPasskeysRequest{Principal: principal, PageSize: size, PageToken: token})
			return page.GetPasskeys(), page.GetNextPageToken(), err
		})
		if err != nil {
			return err
		}
		s.show(&remitv1.ListPasskeysResponse{Passkeys: keys}, func() {
			list(s.printer, keys, "No passkeys.", []string{"FINGERPRINT", "PRINCIPAL", "SITE", "ENROLLED", "CONFIRMED BY"}, func(k *remitv1.Passkey) []string {
				return []string{k.GetFingerprint(), k.GetPrincipal(), k.GetSite(), stamp(k.GetEnrolledAt()), cmp.Or(k.GetConfirmedBy(), "-")}
			})
		})
		return nil
	})
	cmd.Flags().StringVar(&principal, "principal", "", "only this `principal`'s")
	return cmd
}

func passkeyConfirmCommand() *cobra.Command {
	var note string
	cmd := remote(&cobra.Command{
		Use:   "confirm FINGERPRINT",
		Short: "Let another person's passkey sign their approvals",
		Long: `Confirm vouches that a passkey is its owner's own. Get the fingerprint from that person, face to face or on
a call, and not from the list: whoever has their token could have enrolled one.

If the active bundle asks that others approve changes, the passkey signs nothing until they agree, and confirm exits with 4.`,
		Example: "  remit passkey confirm FINGERPRINT --note 'read out on a call' --as operator",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		confirmed, err := s.Identity.ConfirmPasskey(ctx, &remitv1.ConfirmPasskeyRequest{Fingerprint: args[0], Note: note})
		if err != nil {
			return err
		}
		s.show(confirmed, func() {
			key := confirmed.GetPasskey()
			if confirmed.GetIntent() == nil {
				s.linef("Passkey %s now signs as %s, on %s.", key.GetFingerprint(), key.GetPrincipal(), key.GetSite())
				return
			}
			s.linef("It signs nothing unless others approve this:")
			s.brief(confirmed.GetIntent())
		})
		return untilApproved(confirmed.GetIntent())
	})
	cmd.Flags().StringVar(&note, "note", "", noteUsage)
	return cmd
}

func passkeyRevokeCommand() *cobra.Command {
	var reason string
	cmd := remote(&cobra.Command{
		Use:     "revoke FINGERPRINT",
		Short:   "End a passkey, and void the waiting approvals that it signed",
		Example: "  remit passkey revoke FINGERPRINT --reason 'phone lost' --as operator",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		response, err := s.Identity.RevokePasskey(ctx, &remitv1.RevokePasskeyRequest{Fingerprint: args[0], Reason: reason})
		if err == nil {
			s.show(response, func() { s.linef("Revoked passkey %s.", args[0]) })
		}
		return err
	})
	cmd.Flags().StringVar(&reason, "reason", "", noteUsage)
	return cmd
}
