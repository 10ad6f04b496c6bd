package client

import (
	"crypto/tls"
	"testing"
)

func TestTLSIsTheDefaultOffLoopback(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		addr   string
		config Config
		want   string
	}{
		{"127.0.0.1:7400", Config{}, "insecure"},
		{"[::1]:7400", Config{}, "insecure"},
		{"localhost:7400", Config{}, "insecure"},
		{"127.0.0.1:7400", Config{TLS: &tls.Config{}}, "tls"},
		{"192.0.2.1:7400", Config{}, "tls"},
		{"localhost.example.com:7400", Config{}, "tls"},
		{"remit.example.com:7400", Config{Plaintext: true}, "insecure"},
		{"remit.example.com:7400", Config{Plaintext: true, TLS: &tls.Config{}}, "refused"},
		{"http://localhost:7400", Config{}, "refused"},
		{"localhost", Config{}, "refused"},
		{":7400", Config{}, "refused"},
	} {
		got := "refused"
		if transport, err := c.config.transport(c.addr); err == nil {
			got = transport.Info().SecurityProtocol
		}
		if got != c.want {
			t.Errorf("%s with %+v: got %s, want %s", c.addr, c.config, got, c.want)
		}
	}
}
