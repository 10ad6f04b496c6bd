package conntest

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
)

// AtCommit decides what becomes of one COMMIT. forward passes it to the server; hangUp cuts the client off.
type AtCommit func(forward, hangUp func())

// CutCommit gives a URL for the same database through which the first COMMIT meets fault. Afterwards
// both sides of that connection are cut.
func CutCommit(t *testing.T, database string, fault AtCommit) string {
	u, err := url.Parse(database)
	Must(t, err)
	socket := u.Query().Get("host") + "/.s.PGSQL." + u.Query().Get("port")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	var struck atomic.Bool
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("unix", socket)
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server); client.Close() }()
		buffer := make([]byte, 1<<16)
		for {
			n, err := client.Read(buffer)
			if err != nil {
				return
			}
			if bytes.HasSuffix(buffer[:n], []byte("COMMIT\x00")) && !struck.Swap(true) {
				fault(func() { _, _ = server.Write(buffer[:n]) }, func() { client.Close() })
				return
			}
			_, _ = server.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	u.Host = listener.Addr().String()
	u.RawQuery = "sslmode=disable"
	return u.String()
}
