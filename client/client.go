// Package client is the Go client of Remit.
//
// An agent needs one call, [Client.Execute]. It returns a nil error only when the effect happened,
// and calling it again with the same key is always safe. Everything else in the API is reached
// through the service clients that a [Client] holds.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// DefaultAddr is where `remit dev` and `remit serve` listen unless told otherwise.
const DefaultAddr = "127.0.0.1:7400"

// maxReplyBytes leaves room for a full page of large intents.
const maxReplyBytes = 256 << 20

// Config says where Remit is and who is calling.
type Config struct {
	// Addr is host:port. The default is DefaultAddr.
	Addr string
	// Token is the caller's bearer token. It may be empty if TLS holds a client certificate.
	Token string
	// TLS is used whenever it is set. If it is nil, a loopback address is reached in plain text, and
	// any other over TLS with the system's roots.
	TLS *tls.Config
	// Plaintext turns TLS off for any address, as behind a mesh that encrypts by itself.
	Plaintext bool
	// RetryFor bounds how long a call keeps trying while Remit is unavailable or overloaded.
	// The default is 15 seconds; a negative value means one try.
	RetryFor time.Duration
	// Lease is how long a claimed task stays with a worker that is not heard from. The default is 1 minute, and the most 1 hour.
	Lease time.Duration
	// DialOptions are applied last.
	DialOptions []grpc.DialOption
}

// Client is a connection to Remit as one principal. It is safe for concurrent use.
type Client struct {
	// The generated service clients. They send the token, and neither retry nor interpret.
	Intents   remitv1.IntentServiceClient
	Authority remitv1.AuthorityServiceClient
	Audit     remitv1.AuditServiceClient
	Exchange  remitv1.ExchangeServiceClient
	Review    remitv1.ReviewServiceClient
	Identity  remitv1.IdentityServiceClient

	conn     *grpc.ClientConn
	retryFor time.Duration
	lease    time.Duration
}

// New returns a client. It connects on first use, and again whenever it has to.
func New(config Config) (*Client, error) {
	addr := cmp.Or(config.Addr, DefaultAddr)
	transport, err := config.transport(addr)
	if err != nil {
		return nil, err
	}
	// By default gRPC lets up to two minutes pass before it notices that a server is back.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay = firstPause
	reconnect.MaxDelay = longestPause
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 10 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
	}
	if token := strings.TrimSpace(config.Token); token != "" {
		if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, errors.New("the token holds a space or a character that no token has; give the token alone")
		}
		options = append(options, grpc.WithPerRPCCredentials(bearer(token)))
	}
	conn, err := grpc.NewClient("dns:///"+addr, append(options, config.DialOptions...)...)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", addr, err)
	}
	return &Client{
		Intents:   remitv1.NewIntentServiceClient(conn),
		Authority: remitv1.NewAuthorityServiceClient(conn),
		Audit:     remitv1.NewAuditServiceClient(conn),
		Exchange:  remitv1.NewExchangeServiceClient(conn),
		Review:    remitv1.NewReviewServiceClient(conn),
		Identity:  remitv1.NewIdentityServiceClient(conn),
		conn:      conn,
		retryFor:  cmp.Or(config.RetryFor, 15*time.Second),
		lease:     cmp.Or(config.Lease, time.Minute),
	}, nil
}

// Conn is the connection, for any other generated client.
func (c *Client) Conn() *grpc.ClientConn { return c.conn }

// Close ends the connection. Intents go on without it.
func (c *Client) Close() error { return c.conn.Close() }

func (c Config) transport(addr string) (credentials.TransportCredentials, error) {
	host, port, err := net.SplitHostPort(addr)
	switch {
	case err != nil || host == "" || port == "" || strings.Contains(addr, "/"):
		return nil, fmt.Errorf("the address %q is not host:port, such as %s", addr, DefaultAddr)
	case c.Plaintext && c.TLS != nil:
		return nil, errors.New("both plain text and TLS are asked for; choose one")
	case c.Plaintext, c.TLS == nil && isLoopback(addr):
		return insecure.NewCredentials(), nil
	}
	return credentials.NewTLS(c.TLS), nil
}

// isLoopback reports whether host:port names this machine, without asking a resolver.
func isLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false because Config.transport has already decided.
func (bearer) RequireTransportSecurity() bool { return false }
