package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/spf13/pflag"
)

// certificateRefresh is how soon a renewed certificate is noticed.
const certificateRefresh = 10 * time.Second

// serverTLS is the flags that put both ports behind TLS.
type serverTLS struct {
	cert, key, clientCA string
	requireClientCert   bool
}

func (t *serverTLS) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&t.cert, "tls-cert", "", "the server's certificate `file`, which is read again when it is renewed")
	flags.StringVar(&t.key, "tls-key", "", "that certificate's key `file`")
	flags.StringVar(&t.clientCA, "client-ca", "", "accept client certificates signed by those in this `file`, which is also read again")
	flags.BoolVar(&t.requireClientCert, "require-client-cert", false, "refuse connections that have no such certificate")
	fromEnv(flags, "tls-cert", "tls-key", "client-ca", "require-client-cert")
}

func (t serverTLS) config(log *slog.Logger) (config *tls.Config, err error) {
	switch {
	case t == serverTLS{}:
		return nil, nil
	case t.cert == "" || t.key == "":
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	case t.requireClientCert && t.clientCA == "":
		return nil, errors.New("--require-client-cert needs --client-ca")
	}
	renewed := &renewable{files: t, log: log}
	if err := renewed.read(); err != nil {
		return nil, err
	}
	config = &tls.Config{GetCertificate: renewed.get}
	if t.clientCA == "" {
		return config, nil
	}
	config.ClientAuth = tls.VerifyClientCertIfGiven
	if t.requireClientCert {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	// A resumed session would skip the check against the authorities as they are now.
	config.SessionTicketsDisabled = true
	config.NextProtos = []string{"h2", "http/1.1"}
	each := config.Clone()
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		current := each.Clone()
		_, current.ClientCAs = renewed.latest()
		return current, nil
	}
	return config, nil
}

// renewable is a certificate and the clients' authorities, whose files may be replaced while they are in use.
type renewable struct {
	files serverTLS
	log   *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	clients *x509.CertPool
	readAt  time.Time
}

func (r *renewable) read() error {
	r.readAt = time.Now()
	return errors.Join(r.readPair(), r.readClients())
}

func (r *renewable) readClients() error {
	if r.files.clientCA == "" {
		return nil
	}
	pool, err := readAuthorities(r.files.clientCA)
	if err != nil {
		return fmt.Errorf("--client-ca: %w", err)
	}
	r.clients = pool
	return nil
}

func (r *renewable) readPair() error {
	pair, err := tls.LoadX509KeyPair(r.files.cert, r.files.key)
	if err != nil {
		return fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
	}
	r.current = &pair
	return nil
}

func (r *renewable) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	current, _ := r.latest()
	return current, nil
}

func (r *renewable) latest() (*tls.Certificate, *x509.CertPool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.readAt) > certificateRefresh {
		if err := r.read(); err != nil {
			r.log.Warn("keeping what was read before", "error", err)
		}
	}
	return r.current, r.clients
}
