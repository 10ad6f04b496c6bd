package cli

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/replica"
)

// databaseFlags are for commands that work straight on the database, as its owner.
type databaseFlags struct{ url, keyFile string }

func (d *databaseFlags) addURL(flags *pflag.FlagSet) {
	flags.StringVar(&d.url, "database-url", "", "the `URL` of the Postgres database")
	fromEnv(flags, "database-url")
}

func (d *databaseFlags) addTo(flags *pflag.FlagSet) {
	d.addURL(flags)
	flags.StringVar(&d.keyFile, "key-file", "", "the `file` from \"remit key new\" that all replicas share")
	fromEnv(flags, "key-file")
}

// requireURL keeps pgx from falling back on whatever database the environment suggests.
func (d *databaseFlags) requireURL() error {
	if d.url == "" {
		return usagef("give --database-url or REMIT_DATABASE_URL; to try Remit without a database, run `remit dev`")
	}
	return nil
}

// keys checks that both flags are set, and reads the key file.
func (d *databaseFlags) keys() (*keyring.Keyring, error) {
	if err := d.requireURL(); err != nil {
		return nil, err
	}
	if d.keyFile == "" {
		return nil, usagef("give --key-file or REMIT_KEY_FILE; make the file once, with `remit key new FILE`")
	}
	return keyring.Load(d.keyFile)
}

// open returns a replica that does no work of its own. The caller closes it.
func (d *databaseFlags) open(ctx context.Context) (*replica.Replica, error) {
	keys, err := d.keys()
	if err != nil {
		return nil, err
	}
	return replica.Open(ctx, replica.Config{DatabaseURL: d.url, Keys: keys})
}
