package server

import (
	"fmt"
	"net"
	"net/netip"
)

// listen refuses to put tokens on a network in the clear, before anything is bound.
func (c Config) listen(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listening on %q: %w", address, err)
	}
	if c.TLS == nil && !c.AllowPlaintext && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("refusing to serve plain text on %q, which is not loopback: give a TLS certificate, or --allow-plaintext if a proxy or mesh encrypts this hop", address)
	}
	return net.ListenTCP("tcp", resolved)
}

// Reachable is where this machine finds a listener. One on every interface is also on loopback, where
// clients need no TLS.
func Reachable(addr string) string {
	if parsed, err := netip.ParseAddrPort(addr); err == nil && parsed.Addr().IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", parsed.Port())
	}
	return addr
}
