package patroni

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

// reserve finds a free port, and keeps others from finding it while its server is down. The socket
// never listens, so a server that names the port can bind it too.
func reserve(t testing.TB) (address string) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	must(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	must(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	bound, err := syscall.Getsockname(socket)
	must(t, err)
	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port)
}

// relay is the network between one node's Postgres and the other nodes.
type relay struct {
	address string
	silent  atomic.Bool

	mu sync.Mutex
	// connected ends when the current connections must close.
	connected  context.Context
	disconnect context.CancelFunc
}

func startRelay(t testing.TB, to string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r := &relay{address: listener.Addr().String()}
	r.connected, r.disconnect = context.WithCancel(context.Background())
	t.Cleanup(func() {
		_ = listener.Close()
		r.reset()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client, to)
		}
	}()
	return r
}

// reset ends the silence. It closes every connection, since each may have lost bytes.
func (r *relay) reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.disconnect()
	r.connected, r.disconnect = context.WithCancel(context.Background())
	r.silent.Store(false)
}

func (r *relay) serve(client net.Conn, to string) {
	defer client.Close()
	r.mu.Lock()
	ctx, hangUp := context.WithCancel(r.connected)
	r.mu.Unlock()
	defer hangUp()
	server, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	defer server.Close()
	carry := func(to, from net.Conn) {
		defer hangUp()
		_, _ = io.Copy(wire{ctx, r, to}, from) // however it ends, both sides close
	}
	go carry(server, client)
	go carry(client, server)
	<-ctx.Done()
}

// wire is one direction of a connection. Once it has met silence, it delivers nothing more.
type wire struct {
	connected context.Context
	relay     *relay
	to        io.Writer
}

func (w wire) Write(data []byte) (int, error) {
	if w.relay.silent.Load() {
		<-w.connected.Done()
	}
	if err := w.connected.Err(); err != nil {
		return 0, err
	}
	return w.to.Write(data)
}
