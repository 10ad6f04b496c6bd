package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/replica"
	"github.com/remit/remit/internal/tamper"
)

func adoptCommand() *cobra.Command {
	var database databaseFlags
	var despite bool
	cmd := local(&cobra.Command{
		Use:   "adopt",
		Short: "Bring a database from release 1 under MACs",
		Long: `Adopt holds every row to its receipts, gives it a MAC, and has MACs required from then on. Run it straight
on the database, once every replica of release 1 has stopped: they can write no more. Newer ones may keep running.
It adds a line to the key file, so give the changed file to every replica afterwards.`,
		Example: "  remit adopt --database-url postgres://remit@db.example.com/remit --key-file remit.key",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, out *printer, _ []string) error {
		keys, err := database.keys()
		if err != nil {
			return err
		}
		did, err := adopt(ctx, database.url, keys, despite)
		findings := make([]string, len(did.Findings))
		for i, finding := range did.Findings {
			findings[i] = finding.String()
		}
		if err != nil && !errors.Is(err, tamper.ErrFindings) {
			return err
		}
		out.show(adoptedJSON{err == nil, did.Already, did.Intents, did.Runs, findings}, func() {
			out.points("The tables disagree with the log:", findings)
			if did.Already {
				out.linef("The database already requires MACs.")
			} else if err == nil {
				out.linef("Adopted %s and %s. MACs are required from now on.", counted(did.Intents, "intent"), counted(did.Runs, "run"))
			}
		})
		if err != nil {
			return fmt.Errorf("nothing was adopted, though release 1 can write no more; put those rows back from a backup, or give --despite-findings to leave them without a MAC, which opens breaks")
		}
		return markAdopted(out, database.keyFile, keys)
	})
	database.addTo(cmd.Flags())
	cmd.Flags().BoolVar(&despite, "despite-findings", false, "adopt even if some rows disagree with the log")
	return cmd
}

type adoptedJSON struct {
	Adopted  bool     `json:"adopted"`
	Already  bool     `json:"already"`
	Intents  int64    `json:"intents"`
	Runs     int64    `json:"runs"`
	Findings []string `json:"findings"`
}

func adopt(ctx context.Context, databaseURL string, keys *keyring.Keyring, despiteFindings bool) (tamper.Adopted, error) {
	owner, err := replica.Open(ctx, replica.Config{DatabaseURL: databaseURL, Keys: keys.ForAdopting()})
	if err != nil {
		return tamper.Adopted{}, err
	}
	defer owner.Close(ctx)
	return owner.Tamper.Adopt(ctx, despiteFindings)
}

func markAdopted(out *printer, path string, keys *keyring.Keyring) error {
	if keys.Adopted() {
		return nil
	}
	err := keyring.MarkAdopted(path)
	if err == nil && !out.json {
		out.linef("%s now says so too. Give it to every replica, and keep it with your backups.", path)
	}
	return err
}
