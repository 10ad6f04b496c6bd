package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/keyring"
)

func keyCommand() *cobra.Command {
	return family("key", "Make or rotate the key file that replicas share", keyNewCommand(), keyRotateCommand(), keyRetireCommand())
}

func keyNewCommand() *cobra.Command {
	return local(&cobra.Command{
		Use:   "new FILE",
		Short: "Write a new key file, and its public key",
		Long: `New writes the signing key to FILE, which only you may read, and the public key to FILE.pub.
Give FILE to every replica and back it up apart from the database. Give FILE.pub to auditors.`,
		Example: "  remit key new remit.key",
		Args:    cobra.ExactArgs(1),
	}, func(_ context.Context, out *printer, args []string) error {
		secret := args[0]
		public := args[0] + ".pub"
		if err := keyring.Create(secret, public); errors.Is(err, fs.ErrExist) {
			return usagef("%s exists, and a key is never overwritten; name another file", secret)
		} else if err != nil {
			return fmt.Errorf("writing %s: %w", secret, err)
		}
		out.show(map[string]string{"keyFile": secret, "publicKeyFile": public}, func() {
			out.linef("Wrote the key to %s and its public key to %s.", secret, public)
		})
		return nil
	})
}

func keyRotateCommand() *cobra.Command {
	return local(&cobra.Command{
		Use:   "rotate FILE",
		Short: "Add a new key to a key file",
		Long: `Rotate puts a new key first in FILE, keeps the old ones, and writes all their public keys to FILE.pub.
Then restart each replica with FILE. Every key in it signs checkpoints, so auditors can change over at leisure.`,
		Example: "  remit key rotate remit.key",
		Args:    cobra.ExactArgs(1),
	}, func(_ context.Context, out *printer, args []string) error {
		public, err := keyring.Rotate(args[0], args[0]+".pub")
		if err != nil {
			return err
		}
		out.show(map[string]string{"keyFile": args[0], "publicKeyFile": args[0] + ".pub", "publicKey": public}, func() {
			out.linef("The new public key is %s", public)
			out.linef("Restart every replica with %[1]s, give %[1]s.pub to auditors, and then run `remit key retire`.", args[0])
		})
		return nil
	})
}

func keyRetireCommand() *cobra.Command {
	var yes bool
	var database databaseFlags
	var cmd *cobra.Command
	cmd = local(&cobra.Command{
		Use:   "retire FILE --yes",
		Short: "Drop the old keys from a key file",
		Long: `Retire leaves only the newest key in FILE and FILE.pub. Run it once every replica has restarted after a
rotation. Given the database, it first renews the MAC of every row, so that the old key can forge none.
Auditors keep the old public keys, for the checkpoints that those signed.`,
		Example: "  remit key retire remit.key --yes --database-url postgres://remit@db.example.com/remit",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, out *printer, args []string) error {
		if !yes {
			return usagef("a database that has not yet been served with the new key, such as an older backup, opens only with the old one; " +
				"keep a copy of the file with those backups, and give --yes")
		}
		database.keyFile = args[0]
		renewed, err := renewMACs(ctx, database)
		if err != nil {
			return err
		}
		dropped, err := keyring.Retire(args[0], args[0]+".pub")
		if err != nil {
			return err
		}
		out.show(map[string]int{"retired": dropped, "renewed": renewed}, func() {
			if database.url != "" {
				out.linef("Renewed the MACs of %s.", counted(renewed, "row"))
			}
			out.linef("Dropped %s from %s. Restart every replica with it.", counted(dropped, "old key"), args[0])
		})
		if database.url == "" {
			asideOf(cmd).linef("No MAC was renewed, so an old key and an old backup together could still forge rows. Run this again with --database-url.")
		}
		return nil
	})
	database.addURL(cmd.Flags())
	cmd.Flags().BoolVar(&yes, "yes", false, "every replica has restarted with the new key")
	return cmd
}

func renewMACs(ctx context.Context, database databaseFlags) (rows int, err error) {
	if database.url == "" {
		return 0, nil
	}
	owner, err := database.open(ctx)
	if err != nil {
		return 0, err
	}
	defer owner.Close(ctx)
	return owner.Tamper.Renew(ctx)
}
