package ledger

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	heartbeatEvery = time.Second
	// silenceLimit is how long a live connection may take to answer a ping.
	silenceLimit = 4 * time.Second
)

// heartbeat notices connections that have gone silent, as they do when a firewall forgets them or a server
// loses power. A statement that waits on one cannot tell that from a slow query, and TCP would take
// minutes. A ping can, so one connection does nothing else.
type heartbeat struct {
	stop func()

	mu      sync.Mutex
	sockets map[*socket]bool
}

// startHeartbeat also makes config's connections known to the heartbeat.
func startHeartbeat(config *pgxpool.Config) *heartbeat {
	h := &heartbeat{sockets: map[*socket]bool{}}
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return h.track(conn), nil
	}
	// The pool's own ping has no limit. It is left to find that a connection which failed this one is closed.
	config.ShouldPing = func(_ context.Context, idle pgxpool.ShouldPingParams) bool {
		return idle.IdleDuration > heartbeatEvery && h.ping(idle.Conn.PgConn()) != nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	h.stop = cancel
	go h.run(ctx, config.ConnConfig.Config.Copy())
	return h
}

func (h *heartbeat) run(ctx context.Context, config *pgconn.Config) {
	for ; ctx.Err() == nil; pause(ctx, heartbeatEvery) {
		began := time.Now()
		conn, err := pgconn.ConnectConfig(ctx, config)
		if err != nil {
			if pgconn.Timeout(err) {
				h.closeSilent(began)
			}
			continue
		}
		for ctx.Err() == nil && h.ping(conn) == nil {
			pause(ctx, heartbeatEvery)
		}
		_ = conn.Close(ctx)
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// ping asks the server for an answer. If none comes in time, it closes every connection that has been
// silent for as long, since whatever cut off this one has probably cut off those.
func (h *heartbeat) ping(conn *pgconn.PgConn) error {
	began := time.Now()
	alarm := time.AfterFunc(silenceLimit, func() { h.closeSilent(began) })
	defer alarm.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), 2*silenceLimit)
	defer cancel()
	return conn.Ping(ctx)
}

// closeSilent closes the sockets that have heard nothing since a time, which fails whatever waits on them.
func (h *heartbeat) closeSilent(since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for s := range h.sockets {
		if s.heard.Load().Before(since) {
			_ = s.Conn.Close()
		}
	}
}

// socket is a connection that knows when it last heard from the server.
type socket struct {
	net.Conn
	heartbeat *heartbeat
	heard     atomic.Pointer[time.Time]
}

func (h *heartbeat) track(conn net.Conn) *socket {
	s := &socket{Conn: conn, heartbeat: h}
	s.heard.Store(new(time.Now()))
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sockets[s] = true
	return s
}

func (s *socket) Read(buffer []byte) (int, error) {
	n, err := s.Conn.Read(buffer)
	if n > 0 {
		s.heard.Store(new(time.Now()))
	}
	return n, err
}

func (s *socket) Close() error {
	s.heartbeat.mu.Lock()
	delete(s.heartbeat.sockets, s)
	s.heartbeat.mu.Unlock()
	return s.Conn.Close()
}
