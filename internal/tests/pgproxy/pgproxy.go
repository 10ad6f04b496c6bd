// Package pgproxy stands between a replica and Postgres on loopback, and fails as a network can.
package pgproxy

import (
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Fate is what becomes of one COMMIT. The zero value lets it through.
type Fate struct {
	// Lose cuts the connection before Postgres has the COMMIT.
	Lose bool
	// LoseAck cuts it once Postgres has committed, before the client hears of that.
	LoseAck bool
	// Hold keeps the COMMIT back until it is closed, with the rest of the transaction delivered.
	Hold <-chan struct{}
	// HoldAck keeps the acknowledgement back until it is closed.
	HoldAck <-chan struct{}
}

// Proxy forwards connections until the test ends.
type Proxy struct {
	t        testing.TB
	listener net.Listener
	url      string

	mu               sync.Mutex
	network, address string
	down             bool
	links            map[*link]struct{}
	choose           func(statements []string) Fate
}

// Start puts a proxy in front of the database at this URL.
func Start(t testing.TB, databaseURL string) *Proxy {
	t.Helper()
	u, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	u.Host = listener.Addr().String()
	u.RawQuery = "sslmode=disable"
	p := &Proxy{t: t, listener: listener, url: u.String(), links: map[*link]struct{}{}}
	p.PointAt(databaseURL)
	t.Cleanup(func() {
		listener.Close()
		p.SetDown(true)
	})
	go p.accept()
	return p
}

// URL reaches the database through the proxy.
func (p *Proxy) URL() string { return p.url }

// PointAt sends new connections to the server of another URL.
func (p *Proxy) PointAt(databaseURL string) {
	config, err := pgconn.ParseConfig(databaseURL)
	if err != nil {
		p.t.Fatal(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.network, p.address = pgconn.NetworkAddress(config.Host, config.Port)
}

// OnCommit has choose decide the fate of each COMMIT from the SQL of its transaction. It is called
// for one at a time, and must not call the proxy.
func (p *Proxy) OnCommit(choose func(statements []string) Fate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.choose = choose
}

// SetDown cuts every connection and refuses new ones, or ends that.
func (p *Proxy) SetDown(down bool) {
	p.mu.Lock()
	p.down = down
	p.mu.Unlock()
	if down {
		p.Cut()
	}
}

// Cut closes every connection.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.cut()
	}
}

// Silence makes every open connection drop all that is sent on it, and stay open. New ones work.
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.silent.Store(true)
	}
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		go p.serve(client)
	}
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	network := p.network
	address := p.address
	p.mu.Unlock()
	server, err := net.Dial(network, address)
	if err != nil {
		return
	}
	l := &link{client: client, server: server, decide: p.decide, prepared: map[string]string{}}
	defer l.cut()
	if !p.add(l) {
		return
	}
	defer p.remove(l)
	go l.answer()
	l.ask()
}

func (p *Proxy) add(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.down {
		p.links[l] = struct{}{}
	}
	return !p.down
}

func (p *Proxy) remove(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

func (p *Proxy) decide(statements []string) Fate {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.choose == nil {
		return Fate{}
	}
	return p.choose(statements)
}
