package smtpconn

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/wneessen/go-mail/smtp"

	"github.com/remit/remit/internal/connector"
)

// maxHeardBytes bounds all that a server says on one connection.
const maxHeardBytes = 256 << 10

var (
	errNoStartTLS = errors.New("the mail server does not offer STARTTLS; use its port 587 or 465, or set encryption: none for a relay on a network that you trust")
	errNoSignIn   = errors.New("the mail server offers neither PLAIN nor LOGIN to sign in with; remove the username and password, or use its encrypted port")
)

// open connects, encrypts and signs in. The connection is closed when ctx ends, or by hangUp.
func (c *smtpConnector) open(ctx context.Context, use *connector.Use, ownName string) (client *smtp.Client, hangUp func(), err error) {
	s, err := c.settings(use)
	if err != nil {
		return nil, nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	hangUp = func() {
		stop()
		_ = conn.Close()
	}
	client, err = s.greet(boundedConn{conn, io.LimitReader(conn, maxHeardBytes)}, ownName)
	if err == nil {
		return client, hangUp, nil
	}
	hangUp()
	if ctx.Err() != nil {
		err = fmt.Errorf("the mail server did not answer in time; see that its port takes encryption: %s", s.encryption)
	}
	return nil, nil, err
}

type boundedConn struct {
	net.Conn
	limited io.Reader
}

func (c boundedConn) Read(p []byte) (int, error) { return c.limited.Read(p) }

// settings are a target's keys with their secrets filled in.
type settings struct {
	route
	tls                *tls.Config
	username, password string
}

func (c *smtpConnector) settings(use *connector.Use) (s settings, err error) {
	s.route, err = c.route()
	if err != nil {
		return s, err
	}
	s.username, err = use.Expand(c.config.Username)
	if err != nil {
		return s, fmt.Errorf("username: %w", err)
	}
	s.password, err = use.Expand(c.config.Password)
	if err != nil {
		return s, fmt.Errorf("password: %w", err)
	}
	if s.password != "" {
		// A server that repeats a command repeats the password as LOGIN or PLAIN encodes it.
		use.Hide(s.password)
		use.Hide(base64.StdEncoding.EncodeToString([]byte(s.password)))
		use.Hide(base64.StdEncoding.EncodeToString([]byte("\x00" + s.username + "\x00" + s.password)))
	}
	pem, err := use.TLS(c.config.TLS)
	if err != nil {
		return s, err
	}
	s.tls, err = pem.Config()
	if err != nil {
		return s, err
	}
	s.tls.ServerName = s.host
	return s, nil
}

func (s settings) greet(conn net.Conn, ownName string) (*smtp.Client, error) {
	if s.encryption == implicitTLS {
		conn = tls.Client(conn, s.tls)
	}
	client, err := smtp.NewClient(conn, s.host)
	if err != nil {
		return nil, err
	}
	// Addresses and headers are in ASCII, so no server on the way need support more.
	client.SkipSMTPUTF8(true)
	if err := client.Hello(ownName); err != nil {
		return nil, err
	}
	if s.encryption == startTLS {
		if offered, _ := client.Extension("STARTTLS"); !offered {
			return nil, errNoStartTLS
		}
		if err := client.StartTLS(s.tls); err != nil {
			return nil, err
		}
	}
	return client, s.signIn(client)
}

func (s settings) signIn(client *smtp.Client) error {
	if s.password == "" {
		return nil
	}
	// A route has a password and no encryption only on loopback.
	inClear := s.encryption == noEncryption
	_, offered := client.Extension("AUTH")
	switch mechanisms := strings.Fields(strings.ToUpper(offered)); {
	case slices.Contains(mechanisms, "PLAIN"):
		return client.Auth(smtp.PlainAuth("", s.username, s.password, s.host, inClear))
	case slices.Contains(mechanisms, "LOGIN"):
		return client.Auth(smtp.LoginAuth(s.username, s.password, s.host, inClear))
	}
	return errNoSignIn
}
