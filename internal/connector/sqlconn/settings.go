package sqlconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/durable"
)

// pgx fills whatever a URL leaves out from PG* variables and files in the home folder, which are
// how Remit reaches its own ledger. So every keyword that it knows gets a value here.
var (
	settable = map[string]string{
		"host": "", "port": "5432", "user": "", "password": "", "dbname": "",
		"sslmode": "prefer", "sslrootcert": "", "sslcert": "", "sslkey": "", "sslpassword": "", "sslsni": "1", "sslnegotiation": "postgres",
		"channel_binding": "prefer", "connect_timeout": "10", "target_session_attrs": "any", "pool_max_conns": "16",
		"application_name": "remit", "options": "", "search_path": "",
	}
	fixed = map[string]string{
		"passfile": "", "require_auth": "", "sslcertmode": "allow", "min_protocol_version": "3.0", "max_protocol_version": "3.0",
	}
)

// settings is a target's URL as it reads now.
type settings struct {
	address  string
	keywords string
	files    string // the certificates' contents, so that a change to them opens a new pool
}

func readSettings(secrets connector.Secrets, use *connector.Use, target *Target) (settings, error) {
	u, _, err := use.UnboundedURL(target.URL)
	if err != nil {
		return settings{}, err
	}
	values, err := keywordsOf(u)
	if err == nil {
		err = confine(use.Bounds(), values)
	}
	if err != nil {
		return settings{}, fmt.Errorf("url: %w", err)
	}
	s := settings{address: addressOf(values, target.MarkerTable)}
	for _, keyword := range fileKeywords(values) {
		content, err := secrets.File(values[keyword])
		if err != nil {
			return settings{}, fmt.Errorf("url: %s: %w", keyword, err)
		}
		s.files += content
	}
	for _, keyword := range slices.Sorted(maps.Keys(values)) {
		s.keywords += keyword + "='" + keywordEscaper.Replace(values[keyword]) + "' "
	}
	return s, nil
}

// fileKeywords gives the keywords whose values name a file that pgx will read.
func fileKeywords(values map[string]string) []string {
	return slices.DeleteFunc([]string{"sslrootcert", "sslcert", "sslkey"}, func(keyword string) bool {
		return values[keyword] == "" || keyword == "sslrootcert" && values[keyword] == "system"
	})
}

// byPassword is the require_auth under which a server must ask for a password.
const byPassword = "password,md5,scram-sha-256"

var keywordEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func keywordsOf(u *url.URL) (map[string]string, error) {
	// In a Postgres URL a + is not a space.
	query, err := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B"))
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" {
		return nil, errors.New("not of the form postgres://user:password@host/database")
	}
	values := maps.Clone(settable)
	values["host"] = u.Hostname()
	values["port"] = cmp.Or(u.Port(), values["port"])
	values["user"] = u.User.Username()
	values["dbname"] = strings.TrimPrefix(u.Path, "/")
	values["password"], _ = u.User.Password()
	for keyword := range query {
		if _, ok := settable[keyword]; !ok {
			return nil, fmt.Errorf("%q cannot be set; these can: %s", keyword, strings.Join(slices.Sorted(maps.Keys(settable)), ", "))
		}
		values[keyword] = query.Get(keyword)
	}
	maps.Copy(values, fixed)
	if values["user"] == "" || values["dbname"] == "" || slices.Contains(strings.Split(values["host"], ","), "") {
		return nil, errors.New("must name a user, a host and a database; the server's own are never used")
	}
	if strings.Contains(values["host"], "/") {
		// On a socket, Postgres may let us in because of who runs Remit.
		values["require_auth"] = byPassword
	}
	return values, nil
}

// addressOf holds everything that decides which marker table a call finds.
func addressOf(values map[string]string, markerTable string) string {
	u := url.URL{Scheme: "postgres", Host: net.JoinHostPort(values["host"], values["port"]), Path: "/" + values["dbname"]}
	// Each role can have a search path and a schema of its own.
	if !strings.Contains(markerTable, ".") {
		u.User = url.User(values["user"])
	}
	query := url.Values{}
	for _, keyword := range []string{"options", "search_path"} {
		if values[keyword] != "" {
			query.Set(keyword, values[keyword])
		}
	}
	u.RawQuery = query.Encode()
	return u.String()
}

func openPool(s settings) (*pgxpool.Pool, func(), error) {
	config, err := pgxpool.ParseConfig(s.keywords)
	if err != nil {
		if e, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			e.ConnString = "url" // it holds the password
		}
		return nil, nil, err
	}
	conn := config.ConnConfig
	maps.DeleteFunc(conn.RuntimeParams, func(name, value string) bool {
		_, ours := settable[name]
		return !ours || value == ""
	})
	durable.Watch(&conn.Config)
	conn.RuntimeParams["client_encoding"] = "UTF8"
	conn.MaxProtocolMessageBodyLen = 2 * connector.MaxReplyBytes
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec // no named statements, for poolers
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	return pool, func() { go pool.Close() }, err
}
