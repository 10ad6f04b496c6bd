package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/client"
)

// session is what a command that calls a server works with.
type session struct {
	*client.Client
	*printer
	cmd *cobra.Command
}

// remote makes cmd a command that calls a server, and gives it the flags that they all share.
func remote(cmd *cobra.Command, run func(ctx context.Context, s *session, args []string) error) *cobra.Command {
	var c connection
	c.addFlags(cmd.Flags())
	cmd.MarkFlagsMutuallyExclusive("as", "token")
	return local(cmd, func(ctx context.Context, out *printer, args []string) error {
		config, err := c.config(cmd.Flags())
		if err == nil && !tokenGiven(cmd.Flags()) {
			err = c.useLogin(ctx, &config)
		}
		if err != nil {
			return err
		}
		remit, err := client.New(config)
		if err != nil {
			return usagef("%w", err)
		}
		defer remit.Close()
		return explain(run(ctx, &session{Client: remit, printer: out, cmd: cmd}, args), config)
	})
}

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
	if config.TLS, err = c.tlsConfig(); err != nil {
		return config, usagef("%w", err)
	}
	if !flags.Changed("as") {
		return config, nil
	}
	data := dataFolder(c.data)
	if config.Token, err = data.token(c.as); err != nil {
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
		if config.RootCAs, err = readAuthorities(c.ca); err != nil {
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

// explain turns the error of a call into words that say what to do next.
func explain(err error, config client.Config) error {
	if _, fromCall := status.FromError(err); err == nil || !fromCall || errors.Is(err, client.ErrUnknown) {
		return err
	}
	switch failure := client.AsCallError(err); {
	case failure.Code == codes.Unauthenticated && config.Token == "":
		return fmt.Errorf("%w\nRun `remit login`, or give --token or REMIT_TOKEN, or --as PRINCIPAL beside `remit dev`", failure)
	case failure.Code == codes.Unavailable && failure.Reason == "":
		return fmt.Errorf("no answer from Remit at %s; check --addr and the TLS flags, or start one with `remit dev`\n%w", config.Addr, failure)
	default:
		return failure
	}
}
