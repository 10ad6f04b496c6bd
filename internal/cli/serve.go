package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/server"
)

// serveFlags are the settings of a replica. Most go straight into its configuration.
type serveFlags struct {
	config   server.Config
	database databaseFlags
	tls      serverTLS
	drain    span
	level    slog.Level
	onTamper string
}

func serveCommand() *cobra.Command {
	f := &serveFlags{drain: span(defaultDrain)}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a replica in production",
		Long: `Serve runs one replica; run as many as you like with the same database and key file. It brings the
schema up to date, logs JSON to standard error, and drains on SIGTERM. The first bundle and token come
from ` + "`remit bootstrap`, and later bundles from `remit apply`.",
		Example: `  export REMIT_DATABASE_URL=postgres://remit@db.example.com/remit REMIT_KEY_FILE=remit.key
  remit serve --grpc-addr :7400 --http-addr :7401 --tls-cert tls.crt --tls-key tls.key --allow-env 'BANK_*'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f.config.Log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: f.level}))
			if err := f.complete(); err != nil {
				return usagef("%w", err)
			}
			return serve(cmd.Context(), f.config, time.Duration(f.drain))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	f.database.addTo(flags)
	addReplicaFlags(flags, &f.config, admission.DefaultLimits.Rate)
	f.tls.addTo(flags)
	flags.StringSliceVar(&f.config.Secrets.Env, "allow-env", nil, "let bundles read the variables that match these `patterns`")
	flags.StringSliceVar(&f.config.Secrets.Dirs, "allow-dir", nil, "let bundles read the files in these `folders`")
	flags.Var((*span)(&f.config.Retain), "retain", "erase the personal data of intents and runs that have been over for this long")
	flags.StringVar(&f.onTamper, "on-tamper", "break", "what to `do` if the database has been tampered with: open a break, or also freeze")
	flags.StringVar(&f.config.MetricsAddr, "metrics-addr", "", "serve Prometheus metrics on this `host:port`")
	flags.Var(&f.drain, "drain", "how long to wait for work under way when stopping")
	flags.TextVar(&f.level, "log-level", slog.LevelInfo, "the lowest `level` to log: debug, info, warn or error")
	fromEnv(flags, "allow-env", "allow-dir", "retain", "on-tamper", "metrics-addr", "drain", "log-level")
	return cmd
}

// complete checks the settings and reads the files that they name.
func (f *serveFlags) complete() (err error) {
	c := &f.config
	if err := checkReplicaFlags(*c); err != nil {
		return err
	}
	c.FreezeOnTamper = f.onTamper == "freeze"
	if !c.FreezeOnTamper && f.onTamper != "break" {
		return fmt.Errorf("--on-tamper must be break or freeze")
	}
	for _, pattern := range c.Secrets.Env {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("--allow-env %q: %w", pattern, err)
		}
	}
	for _, dir := range c.Secrets.Dirs {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return fmt.Errorf("--allow-dir: %q is not a folder", dir)
		}
	}
	c.Keys, err = f.database.keys()
	if err != nil {
		return err
	}
	c.DatabaseURL = f.database.url
	c.Secrets.Forbidden = append(credentialFiles(c.DatabaseURL), f.database.keyFile, f.tls.key)
	c.TLS, err = f.tls.config(c.Log)
	return err
}

func serve(ctx context.Context, config server.Config, drain time.Duration) error {
	if os.Getenv("GOGC") == "" {
		// The live heap is small and a request makes much garbage, so Go's default would collect all the time.
		debug.SetGCPercent(400)
	}
	governing, stopGoverning := context.WithCancel(context.WithoutCancel(ctx))
	defer stopGoverning()
	go memory.Govern(governing)
	// Nothing reads the heap profile, and each sample unwinds a deep stack.
	runtime.MemProfileRate = 0
	flush, err := startTraces(ctx, &config)
	if err != nil {
		return err
	}
	defer flush()
	replica, err := server.Start(ctx, config)
	if err != nil {
		return err
	}
	log := config.Log
	log.Info("serving", "grpc", replica.GRPCAddr(), "http", replica.HTTPAddr(), "metrics", replica.MetricsAddr(), "tls", config.TLS != nil, "version", buildVersion())
	<-ctx.Done()
	log.Info("draining", "limit", drain.String())
	if err := shutDown(replica, drain); err != nil {
		log.Error("stopped with work under way, which any replica will recover")
		return exit{code: exitError}
	}
	log.Info("stopped")
	return nil
}
