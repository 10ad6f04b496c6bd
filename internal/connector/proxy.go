package connector

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// Proxy is the URL of an egress proxy, or empty for none.
//
// Every connection is a tunnel, even to an http:// target. A proxy that forwards requests may repeat one,
// or answer in the target's name. With a tunnel, whatever the proxy says comes before a request is written.
type Proxy string

const proxyForm = "expected http:// or https:// and a host, with no path"

// Check reports what is wrong with the URL as a bundle gives it.
func (p Proxy) Check(at Place) {
	if p == "" || Substitution.MatchString(string(p)) {
		return
	}
	if address, err := url.Parse(string(p)); err != nil || !isProxy(address) {
		at.Errorf(proxyForm)
	}
}

func isProxy(address *url.URL) bool {
	return (address.Scheme == "http" || address.Scheme == "https") && address.Hostname() != "" && strings.Trim(address.RequestURI(), "/") == ""
}

// Proxy expands a proxy's URL. The result can be compared with an earlier one.
func (u *Use) Proxy(p Proxy) (Proxy, error) {
	if p == "" {
		return "", nil
	}
	address, _, err := u.URL(string(p))
	if err != nil {
		return "", fmt.Errorf("proxy: %w", err)
	}
	if !isProxy(address) {
		return "", errors.New("proxy: " + proxyForm)
	}
	return Proxy(address.String()), nil
}

// Dial connects to an address, through the proxy if there is one. The proxy must have been expanded.
func (p Proxy) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if p == "" {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	proxy, _ := url.Parse(string(p)) // Use.Proxy has parsed it
	dial := new(net.Dialer).DialContext
	if proxy.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	conn, err := dial(ctx, network, HostPort(proxy))
	if err != nil {
		return nil, fmt.Errorf("the proxy: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = openTunnel(conn, proxy.User, address)
	if stillOpen := stop(); err != nil || !stillOpen {
		_ = conn.Close()
		return nil, fmt.Errorf("the proxy opened no tunnel: %w", cmp.Or(ctx.Err(), err))
	}
	return conn, nil
}

const maxTunnelReply = 64 << 10

func openTunnel(conn net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{"User-Agent": {"remit"}}}
	if user != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+basicPair(user))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// The client speaks first in a tunnel, so the buffer takes nothing of the target's.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxTunnelReply)), request) //nolint:bodyclose // the body is the tunnel
	switch {
	case err != nil:
		return errors.New("it did not answer in HTTP")
	case response.StatusCode/100 != 2:
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

func basicPair(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}

// HostPort is where an http or https URL leads.
func HostPort(u *url.URL) string {
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}
