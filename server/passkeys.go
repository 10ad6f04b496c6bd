package server

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/authority"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

func (s identityService) EnrolPasskey(ctx context.Context, req *remitv1.EnrolPasskeyRequest) (*remitv1.EnrolPasskeyResponse, error) {
	key, err := s.replica.Passkeys.Enrol(ctx, caller(ctx), authority.Passkey{Site: req.GetSite(), PublicKey: req.GetPublicKey(), CredentialID: req.GetCredentialId()})
	return &remitv1.EnrolPasskeyResponse{Passkey: passkeyProto(key)}, err
}

func (s identityService) ConfirmPasskey(ctx context.Context, req *remitv1.ConfirmPasskeyRequest) (*remitv1.ConfirmPasskeyResponse, error) {
	key, asked, err := s.replica.Passkeys.Confirm(ctx, caller(ctx), req.GetFingerprint(), req.GetNote())
	resp := &remitv1.ConfirmPasskeyResponse{Passkey: passkeyProto(key)}
	if err == nil && asked != nil {
		resp.Intent, err = s.intentProto(*asked)
	}
	return resp, err
}

func (s identityService) RevokePasskey(ctx context.Context, req *remitv1.RevokePasskeyRequest) (*remitv1.RevokePasskeyResponse, error) {
	return &remitv1.RevokePasskeyResponse{}, s.replica.Passkeys.Revoke(ctx, caller(ctx), req.GetFingerprint(), req.GetReason())
}

func (s identityService) ListPasskeys(ctx context.Context, req *remitv1.ListPasskeysRequest) (*remitv1.ListPasskeysResponse, error) {
	size, after, err := readPage[string](req)
	if err != nil {
		return nil, err
	}
	keys, err := s.replica.Passkeys.List(ctx, caller(ctx), req.GetPrincipal())
	keys = slices.DeleteFunc(keys, func(k authority.Passkey) bool { return k.Fingerprint <= after })
	keys, next := cutPage(keys, size, func(k authority.Passkey) string { return k.Fingerprint })
	return &remitv1.ListPasskeysResponse{Passkeys: each(keys, passkeyProto), NextPageToken: next}, err
}

func passkeyProto(k authority.Passkey) *remitv1.Passkey {
	return &remitv1.Passkey{
		Fingerprint: k.Fingerprint, Principal: k.Principal, Site: k.Site, CredentialId: k.CredentialID,
		EnrolledAt: timeProto(k.Enrolled), ConfirmedBy: k.ConfirmedBy,
	}
}

func readAssertion(a *remitv1.Assertion) *receipts.Assertion {
	if a == nil {
		return nil
	}
	return &receipts.Assertion{Passkey: a.GetPasskey(), AuthenticatorData: a.GetAuthenticatorData(), ClientData: a.GetClientData(), Signature: a.GetSignature()}
}
