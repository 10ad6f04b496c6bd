// Package localpg runs the private Postgres behind demo, dev and the tests.
//
// A cluster listens only on a Unix socket in a folder of its own, and asks for a random password.
// Every Start leaves a keeper process that outlives its owner, however that dies, and the last
// keeper of a folder shuts the cluster down.
package localpg

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// Options says where and how a cluster runs. When several share a Dir, the settings of whoever
// started the server hold.
type Options struct {
	// Dir holds the cluster. Empty means a temporary folder, which Stop removes.
	Dir   string
	Fsync bool
	// Settings are Postgres parameters. Where it listens cannot be set.
	Settings map[string]string
	// StandbyOf makes a new cluster a streaming copy of another, until pg_promote is called in it.
	StandbyOf *Cluster
}

// Cluster is one owner's hold on a running Postgres.
type Cluster struct {
	options  Options
	folder   folder
	keeper   *keeper
	account  *syscall.Credential // nil: our own
	binaries string
	password string
	socket   string
}

// Start starts the cluster in options.Dir, or joins it if it is running, and returns once it takes
// connections. The cluster lives until its last owner has called Stop or died; ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c, err := start(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("starting a private Postgres: %w", err)
	}
	return c, nil
}

func start(ctx context.Context, options Options) (*Cluster, error) {
	dir, err := makeFolder(options.Dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{options: options, folder: dir}
	c.keeper, err = startKeeper(ctx, dir, options.Dir == "")
	if err != nil {
		if options.Dir == "" {
			err = errors.Join(err, os.RemoveAll(string(dir)))
		}
		return nil, err
	}
	if err := dir.exclusively(ctx, func() error { return c.prepareAndServe(ctx) }); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func makeFolder(dir string) (folder, error) {
	var err error
	if dir == "" {
		dir, err = os.MkdirTemp("", "remit-postgres-")
	} else {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", err
	}
	dir, err = filepath.Abs(dir)
	return folder(dir), err
}

// URL is the address of the database "postgres", for pgx or psql. It holds the password.
func (c *Cluster) URL() string { return c.databaseURL("postgres") }

func (c *Cluster) databaseURL(name string) string {
	query := url.Values{"host": {c.socket}, "port": {port}, "sslmode": {"disable"}}
	u := url.URL{Scheme: "postgres", User: url.UserPassword(superuser, c.password), Path: "/" + name, RawQuery: query.Encode()}
	return u.String()
}

// Bin is the path of a program of this cluster's installation, such as pg_dump.
func (c *Cluster) Bin(name string) string { return filepath.Join(c.binaries, name) }

// CreateDatabase creates a database unless it exists, and returns its URL.
func (c *Cluster) CreateDatabase(ctx context.Context, name string) (string, error) {
	conn, err := pgx.Connect(ctx, c.URL())
	if err != nil {
		return "", fmt.Errorf("creating database %q: %w", name, err)
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize()+" TEMPLATE template0")
	if err != nil && !alreadyExists(err) {
		return "", fmt.Errorf("creating database %q: %w", name, err)
	}
	return c.databaseURL(name), nil
}

func alreadyExists(err error) bool {
	const duplicateDatabase, uniqueViolation = "42P04", "23505" // the second when two create it at once
	var coded interface{ SQLState() string }
	return errors.As(err, &coded) && (coded.SQLState() == duplicateDatabase || coded.SQLState() == uniqueViolation)
}

// Stop gives up this owner's hold. If it was the last, the server is gone on return. It may be called again.
func (c *Cluster) Stop() error { return c.keeper.leave() }

// Crash ends the server with no checkpoint, for every owner, so that the next start must recover.
func (c *Cluster) Crash() error {
	return c.folder.exclusively(context.Background(), func() error { return c.folder.shutDown(immediate) })
}

// Restart starts the server again at the same URL, after a clean shutdown if it is running.
func (c *Cluster) Restart(ctx context.Context) error {
	return c.folder.exclusively(ctx, func() error {
		if err := c.folder.shutDown(fast); err != nil {
			return err
		}
		return c.serve(ctx)
	})
}
