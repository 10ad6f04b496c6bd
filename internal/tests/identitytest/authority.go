package identitytest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// CA is a certificate authority.
type CA struct {
	Certificate
	Pool *x509.CertPool
	t    testing.TB
}

// Certificate is a certificate and its key, in memory and as PEM files.
type Certificate struct {
	tls.Certificate
	File, KeyFile string
}

// NewCA makes a root that nothing else trusts.
func NewCA(t testing.TB) *CA {
	ca := &CA{t: t, Pool: x509.NewCertPool()}
	ca.Certificate = ca.sign(&x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour), IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	ca.Pool.AddCert(ca.Leaf)
	return ca
}

// Issue makes a certificate for a server on loopback, or for a client with these URIs.
func (ca *CA) Issue(life time.Duration, uris ...string) Certificate {
	template := &x509.Certificate{NotAfter: time.Now().Add(life), KeyUsage: x509.KeyUsageDigitalSignature, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	for _, uri := range uris {
		parsed, err := url.Parse(uri)
		check(ca.t, err)
		template.URIs = append(template.URIs, parsed)
	}
	return ca.sign(template)
}

// Server is the settings of a server that takes this authority's client certificates, and calls without one.
func (ca *CA) Server() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{ca.Issue(time.Hour).Certificate}, ClientCAs: ca.Pool, ClientAuth: tls.VerifyClientCertIfGiven}
}

// Client is the settings of a client that trusts this authority and shows c, whoever signed it.
func (ca *CA) Client(c Certificate) *tls.Config {
	return &tls.Config{RootCAs: ca.Pool, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &c.Certificate, nil }}
}

func (ca *CA) sign(template *x509.Certificate) Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(ca.t, err)
	template.NotBefore = time.Now().Add(-time.Hour)
	template.Subject = pkix.Name{CommonName: rand.Text()}
	parent := ca.Leaf
	signer := ca.PrivateKey
	if parent == nil {
		parent = template
		signer = key
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)
	check(ca.t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	check(ca.t, err)
	dir := ca.t.TempDir()
	c := Certificate{File: filepath.Join(dir, "tls.crt"), KeyFile: filepath.Join(dir, "tls.key")}
	check(ca.t, os.WriteFile(c.File, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o600))
	check(ca.t, os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), 0o600))
	c.Certificate, err = tls.LoadX509KeyPair(c.File, c.KeyFile)
	check(ca.t, err)
	return c
}
