package demo

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/localpg"
	"github.com/remit/remit/server"
)

const anyPort = "127.0.0.1:0"

// stage is what the scenes play on.
type stage struct {
	bank    *bank.Bank
	bankURL string
	screen  Screen
	files   bundle.Files
	// as holds a client for each principal.
	as map[string]*client.Client

	// owed is what the books should show by now.
	owed []entry
	// lostReply is the intent of scene 2, which later scenes come back to.
	lostReply *client.Intent

	cleanups []func()
}

func (s *stage) build(ctx context.Context) error {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return err
	}
	s.bankURL = "http://" + listener.Addr().String()
	s.cleanups = append(s.cleanups, Serve(listener, s.bank))
	cluster, err := localpg.Start(ctx, localpg.Options{})
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() { _ = cluster.Stop() }) // its keeper process tries too
	replica, err := s.startRemit(ctx, cluster.URL())
	if err != nil {
		return err
	}
	return s.signIn(ctx, replica)
}

func (s *stage) startRemit(ctx context.Context, databaseURL string) (*server.Server, error) {
	secret, _, err := keyring.Generate()
	if err != nil {
		return nil, err
	}
	keys, err := keyring.Parse(secret)
	if err != nil {
		return nil, err
	}
	replica, err := server.Start(ctx, server.Config{
		DatabaseURL: databaseURL, Keys: keys, GRPCAddr: anyPort, HTTPAddr: anyPort,
		Secrets: connector.Secrets{Env: []string{"BANK_*"}, Lookup: Variables(s.bankURL)},
	})
	if err != nil {
		return nil, err
	}
	s.cleanups = append(s.cleanups, func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = replica.Shutdown(ctx) // the database goes next
	})
	_, err = replica.Parts().Access.Install(ctx, s.files)
	return replica, err
}

func (s *stage) signIn(ctx context.Context, replica *server.Server) error {
	b, err := bundle.Load(s.files)
	if err != nil {
		return err
	}
	s.as = map[string]*client.Client{}
	for principal := range b.Principals {
		token, err := replica.Parts().Access.IssueToken(ctx, principal, 0)
		if err != nil {
			return err
		}
		c, err := client.New(client.Config{Addr: replica.GRPCAddr(), Token: token.Secret})
		if err != nil {
			return err
		}
		s.as[principal] = c
		s.cleanups = append(s.cleanups, func() { c.Close() })
	}
	return nil
}

func (s *stage) strike() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

func (s *stage) say(format string, args ...any) { s.screen.Line(indent + fmt.Sprintf(format, args...)) }
