// Package conntest holds what the connectors' tests share.
package conntest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
)

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Expect checks a reply's outcome, and that its message has some words.
func Expect(t testing.TB, reply connector.Reply, outcome intent.Outcome, words string) {
	t.Helper()
	if reply.Outcome != outcome || !strings.Contains(reply.Message, words) {
		t.Errorf("got %s (%s) %.200s; want %s with %q", reply.Outcome, reply.Message, reply.Body, outcome, words)
	}
}

// Env allows exactly these variables.
func Env(variables map[string]string) connector.Secrets {
	return connector.Secrets{Env: []string{"*"}, Lookup: func(name string) (string, bool) {
		value, ok := variables[name]
		return value, ok
	}}
}

// MutualTLS makes a private CA's certificate for loopback, and gives the settings of a client and
// a server that both present it and trust nothing else.
func MutualTLS(t testing.TB) (connector.TLS, *tls.Config) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	Must(t, err)
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	client := connector.TLS{CA: cert, Cert: cert, Key: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))}
	server, err := client.Config()
	Must(t, err)
	server.ClientCAs = server.RootCAs
	server.ClientAuth = tls.RequireAndVerifyClientCert
	return client, server
}
