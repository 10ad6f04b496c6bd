package pgtest

import (
	"context"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Role makes a role with no rights, and returns the database's URL as that role. Roles are shared by
// a package's tests, so each test uses a name of its own.
func Role(t testing.TB, database, name string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), database)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(context.Background())
	const password = "role-password"
	_, err = conn.Exec(t.Context(), `DO $$ BEGIN CREATE ROLE `+pgx.Identifier{name}.Sanitize()+` LOGIN PASSWORD '`+password+`';
		EXCEPTION WHEN duplicate_object THEN END $$`)
	if err != nil {
		t.Fatal(err)
	}
	u, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	u.User = url.UserPassword(name, password)
	return u.String()
}
