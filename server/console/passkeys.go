package console

import (
	"encoding/hex"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func (c *console) passkeys(v *visit) (page, error) {
	found, err := c.identity.ListPasskeys(v.Context(), &remitv1.ListPasskeysRequest{Principal: v.caller.GetPrincipal()})
	return page{template: "passkeys", Title: "Passkeys", Section: "Passkeys", Source: "/passkeys", Every: often, Data: found.GetPasskeys()}, err
}

func (c *console) enrol(v *visit) (string, error) {
	publicKey := v.bytes("public-key")
	if publicKey == nil {
		return "", invalid("making a passkey needs JavaScript, and a browser that supports passkeys")
	}
	_, err := c.identity.EnrolPasskey(v.Context(), &remitv1.EnrolPasskeyRequest{Site: v.PostFormValue("site"), PublicKey: publicKey, CredentialId: v.bytes("credential-id")})
	return "/passkeys", err
}

func (c *console) revokePasskey(v *visit) (string, error) {
	reason, err := v.required("reason", "why it is revoked")
	if err != nil {
		return "", err
	}
	_, err = c.identity.RevokePasskey(v.Context(), &remitv1.RevokePasskeyRequest{Fingerprint: v.PathValue("fingerprint"), Reason: reason})
	return "/passkeys", err
}

// assertion is what static/passkeys.js has put into the form of an approval, or nil.
func (v *visit) assertion() *remitv1.Assertion {
	if v.PostFormValue("passkey") == "" {
		return nil
	}
	return &remitv1.Assertion{
		Passkey: v.PostFormValue("passkey"), AuthenticatorData: v.bytes("authenticator-data"), ClientData: v.bytes("client-data"), Signature: v.bytes("signature"),
	}
}

// bytes reads a field in hexadecimal. It is nil if that fails, which the API then refuses.
func (v *visit) bytes(field string) []byte {
	value, err := hex.DecodeString(v.PostFormValue(field))
	if err != nil || len(value) == 0 {
		return nil
	}
	return value
}
