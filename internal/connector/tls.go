package connector

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
)

// TLS holds PEM text, usually as ${file:PATH}.
type TLS struct {
	CA   string `yaml:"ca"`
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

// Check reports what is wrong with the settings as a bundle gives them.
func (t TLS) Check(at Place) {
	if (t.Cert == "") != (t.Key == "") {
		at.Errorf("cert and key come together")
	}
	for key, pem := range map[string]string{"ca": t.CA, "cert": t.Cert, "key": t.Key} {
		if pem != "" && !Substitution.MatchString(pem) && !strings.Contains(pem, "-----BEGIN ") {
			at.At(key).Errorf("expected PEM text; to read it from a file, write ${file:PATH}")
		}
	}
}

// TLS expands TLS settings. The result can be compared with an earlier one, to see that a file has changed.
func (u *Use) TLS(t TLS) (TLS, error) {
	ca, caErr := u.secrets.Expand(t.CA)
	cert, certErr := u.secrets.Expand(t.Cert)
	key, keyErr := u.secrets.Expand(t.Key) // never sent, so it cannot be echoed
	if err := errors.Join(caErr, certErr, keyErr); err != nil {
		return TLS{}, fmt.Errorf("tls: %w", err)
	}
	return TLS{CA: ca, Cert: cert, Key: key}, nil
}

// Config turns expanded settings into a client's configuration. A CA replaces the system's.
func (t TLS) Config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	if t.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(t.CA)) {
			return nil, errors.New("tls: ca holds no PEM certificate; to read a file, write ${file:PATH}")
		}
	}
	if t.Cert != "" || t.Key != "" {
		pair, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key))
		if err != nil {
			return nil, fmt.Errorf("tls: cert and key must be a PEM certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
