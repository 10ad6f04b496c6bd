package cli

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/server"
)

const (
	defaultHTTPAddr = "127.0.0.1:7401"
	// defaultDrain ends within the 30 seconds that Kubernetes allows.
	defaultDrain = 25 * time.Second
)

// addReplicaFlags adds the settings that serve and dev share.
func addReplicaFlags(flags *pflag.FlagSet, c *server.Config, rate float64) {
	defaults := admission.DefaultLimits
	flags.StringVar(&c.GRPCAddr, "grpc-addr", client.DefaultAddr, "serve gRPC on this `host:port`")
	flags.StringVar(&c.HTTPAddr, "http-addr", defaultHTTPAddr, "serve HTTP on this `host:port`")
	flags.BoolVar(&c.AllowPlaintext, "allow-plaintext", false, "serve off loopback without TLS, as behind a proxy or mesh")
	flags.StringVar(&c.PublicURL, "public-url", "", "the `URL` at which people reach the HTTP port")
	flags.Float64Var(&c.Limits.Rate, "rate", rate, "`changes` a second for each principal; 0 is no limit")
	flags.IntVar(&c.Limits.MaxAwaiting, "max-awaiting", defaults.MaxAwaiting, "`intents` of one principal that may await approval")
	flags.IntVar(&c.Limits.MaxInFlight, "max-in-flight", defaults.MaxInFlight, "`requests` under way on this replica")
	flags.IntVar(&c.Limits.MaxPerTarget, "max-per-target", defaults.MaxPerTarget, "`requests` under way to one target")
	flags.StringVar(&c.RelayURL, "relay-redis", "", "publish admitted messages to the Redis at this `URL`")
	flags.StringSliceVar(&c.RedisSenders, "redis-senders", nil, "let principals that match these `patterns` send through that Redis, whose ACLs then decide who is speaking")
	addAllowCommand(flags, &c.Secrets.Commands)
	fromEnv(flags, "relay-redis", "redis-senders", "grpc-addr", "http-addr", "allow-plaintext", "public-url", "rate", "max-awaiting", "max-in-flight", "max-per-target")
}

func checkReplicaFlags(c server.Config) error {
	if l := c.Limits; !(l.Rate >= 0) || min(l.MaxAwaiting, l.MaxInFlight, l.MaxPerTarget) < 1 {
		return fmt.Errorf("--rate must be 0 or more, and each --max flag 1 or more")
	}
	if u, err := url.Parse(c.PublicURL); c.PublicURL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return fmt.Errorf("--public-url must be a whole URL, such as https://remit.example.com")
	}
	if len(c.RedisSenders) > 0 && c.RelayURL == "" {
		return fmt.Errorf("--redis-senders needs --relay-redis, which names the Redis")
	}
	return nil
}

func shutDown(replica *server.Server, drain time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()
	return replica.Shutdown(ctx)
}

func addAllowCommand(flags *pflag.FlagSet, commands *[]string) {
	flags.StringSliceVar(commands, "allow-command", nil, "let MCP targets run these whole command `lines`, each after NAME= for every variable that it may set")
	fromEnv(flags, "allow-command")
}

// localSecrets lets the user's own bundle read any variable or file except Remit's own.
func localSecrets(data dataFolder, databaseURL string, commands []string) connector.Secrets {
	return connector.Secrets{Env: []string{"*"}, Dirs: []string{"/"}, Forbidden: append(credentialFiles(databaseURL), string(data)), Commands: commands}
}

// credentialFiles are where pgx may find the database's credentials, and where login keeps the user's.
// No bundle may read them.
func credentialFiles(databaseURL string) []string {
	home, _ := os.UserHomeDir()
	logins, _ := loginFolder()
	files := []string{
		filepath.Join(home, ".pgpass"), filepath.Join(home, ".pg_service.conf"), filepath.Join(home, ".postgresql"),
		os.Getenv("PGPASSFILE"), os.Getenv("PGSERVICEFILE"), os.Getenv("PGSSLKEY"), string(logins),
	}
	if u, err := url.Parse(databaseURL); err == nil {
		files = append(files, u.Query().Get("passfile"), u.Query().Get("servicefile"), u.Query().Get("sslkey"))
	}
	return files
}
