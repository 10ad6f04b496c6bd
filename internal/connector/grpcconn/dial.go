package grpcconn

import (
	"cmp"
	"errors"
	"net"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/remit/remit/internal/connector"
)

// The library's default waits up to two minutes before it notices that a target is back.
var reconnect = grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: time.Second},
	MinConnectTimeout: 20 * time.Second,
}

// A connection is given up before a firewall forgets it, and checked as often as servers allow by default.
const (
	maxIdle      = time.Minute
	pingInterval = 5 * time.Minute
)

type endpoint struct {
	address   string
	plaintext bool
	tls       connector.TLS
}

func (c *grpcConnector) Address() (string, error) {
	address, err := c.secrets.Use().HostPort(scheme, c.config.Address)
	if err != nil {
		return "", err
	}
	host, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.ContainsAny(host, "/@?# ") {
		return "", errors.New("address: not of the form host:port")
	}
	return address, nil
}

func (c *grpcConnector) connect(use *connector.Use, env connector.Envelope) (*grpc.ClientConn, error) {
	address, err := c.Address()
	if err != nil {
		return nil, err
	}
	if err := env.Check(address); err != nil {
		return nil, err
	}
	settings, err := use.TLS(c.config.TLS)
	if err != nil {
		return nil, err
	}
	hasTLS := settings != connector.TLS{}
	if hasTLS && c.config.Plaintext {
		return nil, errors.New("the target has both plaintext and tls settings; remove one")
	}
	return c.conns.Get(endpoint{address, c.config.Plaintext || !hasTLS && isLoopback(address), settings}, c.dial)
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

func (c *grpcConnector) dial(to endpoint) (*grpc.ClientConn, func(), error) {
	transport := insecure.NewCredentials()
	if !to.plaintext {
		config, err := to.tls.Config()
		if err != nil {
			return nil, nil, err
		}
		transport = credentials.NewTLS(config)
	}
	conn, err := grpc.NewClient("passthrough:///"+to.address,
		grpc.WithTransportCredentials(transport), grpc.WithConnectParams(reconnect), grpc.WithUserAgent("remit"),
		grpc.WithDisableRetry(), grpc.WithDisableServiceConfig(), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(connector.Window), grpc.WithStaticConnWindowSize(connector.MaxReplyBytes),
		grpc.WithIdleTimeout(maxIdle), grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval}))
	// Closing would break calls in flight, and none outlasts the timeout.
	retire := func() { time.AfterFunc(cmp.Or(c.target.Timeout, time.Minute), func() { _ = conn.Close() }) }
	return conn, retire, err
}
