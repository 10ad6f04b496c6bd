package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit/remit/ledger"
)

func migrateCommand() *cobra.Command {
	var database databaseFlags
	var role string
	cmd := local(&cobra.Command{
		Use:     "migrate",
		Short:   "Bring the database's schema up to date",
		Long:    "Migrate does what serve does when it starts. Use it when the replicas' role may not change the schema.",
		Example: "  remit migrate --database-url postgres://owner@db.example.com/remit --serving-role remit_serve",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, out *printer, _ []string) error {
		if err := database.requireURL(); err != nil {
			return err
		}
		if err := ledger.Migrate(ctx, database.url); err != nil {
			return err
		}
		if role != "" {
			if err := ledger.GrantServing(ctx, database.url, role); err != nil {
				return err
			}
		}
		out.show(struct{}{}, func() { out.linef("The schema is up to date.") })
		return nil
	})
	database.addURL(cmd.Flags())
	cmd.Flags().StringVar(&role, "serving-role", "", "give this Postgres `role` what a replica needs, and no right to change receipts")
	return cmd
}
