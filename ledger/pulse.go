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
	pulseEvery = time.Second
	// silenceLimit is how long a live connection may take to answer a ping.
	silenceLimit = 4 * time.Second
)

// pulse notices connections that have gone silent, as they do when a firewall forgets them or a server
// loses power. A statement that waits on one cannot tell that from a slow query, and TCP would take
// minutes. A ping can, so one connection does nothing else.
type pulse struct {
	stop func()

	mu      sync.Mutex
	sockets map[*socket]bool
}

// startPulse also makes config's connections known to the pulse.
func startPulse(config *pgxpool.Config) *pulse {
	p := &pulse{sockets: map[*socket]bool{}}
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return p.track(conn), nil
	}
	// The pool's own ping has no limit. It is left to find that a connection which failed this one is closed.
	config.ShouldPing = func(_ context.Context, idle pgxpool.ShouldPingParams) bool {
		return idle.IdleDuration > pulseEvery && p.ping(idle.Conn.PgConn()) != nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.stop = cancel
	go p.beat(ctx, config.ConnConfig.Config.Copy())
	return p
}

func (p *pulse) beat(ctx context.Context, config *pgconn.Config) {
	for ; ctx.Err() == nil; pause(ctx, pulseEvery) {
		began := time.Now()
		conn, err := pgconn.ConnectConfig(ctx, config)
		if err != nil {
			if pgconn.Timeout(err) {
				p.cut(began)
			}
			continue
		}
		for ctx.Err() == nil && p.ping(conn) == nil {
			pause(ctx, pulseEvery)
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

// ping takes one connection's silence as the fate of all that have been silent for as long.
func (p *pulse) ping(conn *pgconn.PgConn) error {
	began := time.Now()
	alarm := time.AfterFunc(silenceLimit, func() { p.cut(began) })
	defer alarm.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), 2*silenceLimit)
	defer cancel()
	return conn.Ping(ctx)
}

// cut closes the sockets that have heard nothing since a time, which fails whatever waits on them.
func (p *pulse) cut(since time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for s := range p.sockets {
		if s.heard.Load().Before(since) {
			_ = s.Conn.Close()
		}
	}
}

// socket is a connection that knows when it last heard from the server.
type socket struct {
	net.Conn
	pulse *pulse
	heard atomic.Pointer[time.Time]
}

func (p *pulse) track(conn net.Conn) *socket {
	s := &socket{Conn: conn, pulse: p}
	s.heard.Store(new(time.Now()))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sockets[s] = true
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
	s.pulse.mu.Lock()
	delete(s.pulse.sockets, s)
	s.pulse.mu.Unlock()
	return s.Conn.Close()
}
