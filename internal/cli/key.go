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
	return family("key", "Make the key file that replicas share", local(&cobra.Command{
		Use:   "new FILE",
		Short: "Write a new key file, and its public key",
		Long: `New writes the signing key to FILE, which only you may read, and the public key to FILE.pub.
Give FILE to every replica and back it up apart from the database. Give FILE.pub to auditors.`,
		Example: "  remit key new remit.key",
		Args:    cobra.ExactArgs(1),
	}, func(_ context.Context, out *printer, args []string) error {
		secret, public := args[0], args[0]+".pub"
		if err := keyring.Create(secret, public); errors.Is(err, fs.ErrExist) {
			return usagef("%s exists, and a key is never overwritten; name another file", secret)
		} else if err != nil {
			return fmt.Errorf("writing %s: %w", secret, err)
		}
		out.show(map[string]string{"keyFile": secret, "publicKeyFile": public}, func() {
			out.linef("Wrote the key to %s and its public key to %s.", secret, public)
		})
		return nil
	}))
}
