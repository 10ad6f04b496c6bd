package smtpconn

import (
	"errors"
	"testing"

	"github.com/remit/remit/internal/connector"
)

func TestTheAddressSettlesTheEncryption(t *testing.T) {
	for _, c := range []struct {
		target  Target
		want    string
		refused error
	}{
		{target: Target{Address: "smtp.example.com:587"}, want: startTLS},
		{target: Target{Address: "smtp.example.com:25"}, want: startTLS},
		{target: Target{Address: "smtp.example.com:465"}, want: implicitTLS},
		{target: Target{Address: "smtp.example.com:2465", Encryption: "TLS"}, want: implicitTLS},
		{target: Target{Address: "localhost.example.com:1025"}, want: startTLS},
		{target: Target{Address: "[::1]:1025", Password: "p"}, want: noEncryption},
		{target: Target{Address: "localhost:1025", TLS: connector.TLS{CA: "pem"}}, want: startTLS},
		{target: Target{Address: "relay:1025", Encryption: noEncryption}, want: noEncryption},
		{target: Target{Address: "relay:1025", Encryption: noEncryption, Password: "p"}, refused: errClear},
		{target: Target{Address: "smtp://relay:25"}, refused: errAddress},
		{target: Target{Address: "relay"}, refused: errAddress},
	} {
		if got, err := c.target.route(c.target.Address); got.encryption != c.want || !errors.Is(err, c.refused) {
			t.Errorf("%+v gave %q and %v", c.target, got.encryption, err)
		}
	}
}
