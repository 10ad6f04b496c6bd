package cli

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/remit/remit/client"
)

// connection is the flags that say where the server is and who is calling.
type connection struct {
	addr, token, as, data string
	ca, cert, key         string
	tls, plaintext        bool
}

func (c *connection) addFlags(flags *pflag.FlagSet) {
	c.addServerFlags(flags)
	flags.StringVar(&c.token, "token", "", "your bearer `token`")
	flags.StringVar(&c.as, "as", "", "act as this `principal` of a dev server")
	flags.StringVar(&c.data, "data", defaultData, "the dev server's data `folder`, for --as")
	fromEnv(flags, "token", "data")
}

// addServerFlags adds those that say how to reach the server.
func (c *connection) addServerFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.addr, "addr", client.DefaultAddr, "the server's gRPC `host:port`")
	flags.BoolVar(&c.tls, "tls", false, "use TLS on loopback too")
	flags.StringVar(&c.ca, "ca", "", "trust the certificates in this PEM `file`, not the system's")
	flags.StringVar(&c.cert, "client-cert", "", "your certificate's PEM `file`, for mutual TLS")
	flags.StringVar(&c.key, "client-key", "", "that certificate's key `file`")
	flags.BoolVar(&c.plaintext, "plaintext", false, "use no TLS off loopback either")
	fromEnv(flags, "addr", "tls", "ca", "client-cert", "client-key", "plaintext")
}

func (c *connection) config(flags *pflag.FlagSet) (config client.Config, err error) {
	config = client.Config{Addr: c.addr, Token: c.token, Plaintext: c.plaintext, RetryFor: 3 * time.Second}
	config.TLS, err = c.tlsConfig()
	if err != nil {
		return config, usagef("%w", err)
	}
	if !flags.Changed("as") {
		return config, nil
	}
	data := dataFolder(c.data)
	config.Token, err = data.token(c.as)
	if err != nil {
		return config, err
	}
	if !flags.Changed("addr") && os.Getenv("REMIT_ADDR") == "" {
		config.Addr, err = data.addr()
	}
	return config, err
}

func (c *connection) tlsConfig() (config *tls.Config, err error) {
	if !c.tls && c.ca == "" && c.cert == "" && c.key == "" {
		return nil, nil
	}
	config = &tls.Config{}
	if c.ca != "" {
		config.RootCAs, err = readAuthorities(c.ca)
		if err != nil {
			return nil, fmt.Errorf("--ca: %w", err)
		}
	}
	if c.cert != "" || c.key != "" {
		pair, err := tls.LoadX509KeyPair(c.cert, c.key)
		if err != nil {
			return nil, fmt.Errorf("--client-cert and --client-key must name a certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func readAuthorities(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}
