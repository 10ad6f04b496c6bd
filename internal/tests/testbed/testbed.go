// Package testbed runs real replicas, a real Postgres and a bank for one test. A package that uses it
// calls pgtest.Main from its TestMain.
package testbed

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/server"
)

// BankToken is the bank's credential.
const BankToken = "bank-secret-7f3a9c1e5d"

// Options say how a bed differs from the usual.
type Options struct {
	Bank bank.Options
	// Files replaces the bundle that New would make from its edits.
	Files bundle.Files
	// DatabaseURL replaces a fresh database.
	DatabaseURL string
	// Configure changes the settings of each replica.
	Configure func(*server.Config)
}

// Bed is one installation with its bank.
type Bed struct {
	// Replica is the first.
	*Replica
	Bank        *bank.Bank
	DatabaseURL string
	Keys        *keyring.Keyring
	// PublicKey verifies what Keys signs.
	PublicKey string
	// Env holds the variables that the bundle may read: BANK_URL and BANK_TOKEN to begin with.
	Env sync.Map

	t         testing.TB
	configure func(*server.Config)
	tokens    sync.Map
}

// New starts one replica that serves the edited bundle.
func New(t testing.TB, options Options, edits ...Edit) *Bed {
	t.Helper()
	options.Bank.Token = BankToken
	b := &Bed{t: t, Bank: bank.New(options.Bank), DatabaseURL: options.DatabaseURL, configure: options.Configure}
	target := httptest.NewServer(b.Bank)
	t.Cleanup(target.Close)
	b.Env.Store("BANK_URL", target.URL)
	b.Env.Store("BANK_TOKEN", BankToken)
	if b.DatabaseURL == "" {
		b.DatabaseURL = Database(t)
	}
	secret, public, err := keyring.Generate()
	b.must(err)
	b.PublicKey = public
	b.Keys, err = keyring.Parse(secret)
	b.must(err)
	b.Replica = b.Start()
	if options.Files == nil {
		options.Files = Bundle(t, edits...)
	}
	b.Install(options.Files)
	return b
}

// Install makes a bundle active.
func (b *Bed) Install(files bundle.Files) {
	b.t.Helper()
	_, err := b.Parts().Access.Install(b.t.Context(), files)
	b.must(err)
}

// Token is a principal's token, the same each time.
func (b *Bed) Token(principal string) string {
	b.t.Helper()
	token, ok := b.tokens.Load(principal)
	if !ok {
		issued, err := b.Parts().Access.IssueToken(b.t.Context(), principal, 0)
		b.must(err)
		token, _ = b.tokens.LoadOrStore(principal, issued.Secret)
	}
	return token.(string)
}

// Replica is a running server and a connection to it.
type Replica struct {
	*server.Server
	Conn *grpc.ClientConn
	bed  *Bed
	stop sync.Once
}

// Start adds a replica. It is stopped when the test ends.
func (b *Bed) Start(configure ...func(*server.Config)) *Replica {
	b.t.Helper()
	config := server.Config{
		DatabaseURL: b.DatabaseURL, Keys: b.Keys, GRPCAddr: "127.0.0.1:0", HTTPAddr: "127.0.0.1:0",
		Secrets: connector.Secrets{Env: []string{"*"}, Lookup: b.lookup},
		Log:     slog.New(slog.NewTextHandler(b.t.Output(), nil)),
	}
	for _, change := range append([]func(*server.Config){b.configure}, configure...) {
		if change != nil {
			change(&config)
		}
	}
	s, err := server.Start(b.t.Context(), config)
	b.must(err)
	r := &Replica{Server: s, bed: b}
	b.t.Cleanup(r.Kill)
	r.Conn, err = grpc.NewClient(s.GRPCAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	b.must(err)
	return r
}

// Kill stops the replica without waiting for its attempts.
func (r *Replica) Kill() { r.Stop(0) }

// Stop lets the replica drain for at most this long.
func (r *Replica) Stop(drain time.Duration) {
	r.stop.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drain)
		defer cancel()
		_ = r.Shutdown(ctx)
		r.Conn.Close()
	})
}

func (b *Bed) lookup(name string) (string, bool) {
	value, ok := b.Env.Load(name)
	text, _ := value.(string)
	return text, ok
}

func (b *Bed) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// Paid fails the test unless the bank's books hold exactly this many payments, out of this many requests.
func (b *Bed) Paid(payments, requests int) {
	b.t.Helper()
	if p, r := len(b.Bank.Payments()), len(b.Bank.Requests()); p != payments || r != requests {
		b.t.Fatalf("the bank booked %d payments from %d requests; want %d from %d", p, r, payments, requests)
	}
}

// Patience is how long a test waits for something that must happen. It allows for a loaded machine.
const Patience = 90 * time.Second

// Eventually waits until something holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}
