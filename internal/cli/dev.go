package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo"
	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/localpg"
	"github.com/remit/remit/internal/replica"
	"github.com/remit/remit/server"
)

// dev is one run of `remit dev`.
type dev struct {
	dir      string // empty for the demo's bundle
	folder   folderFlags
	data     dataFolder
	config   server.Config
	bankAddr string
	bankURL  string
	// lostReply is the step of an order whose first reply the bank loses, if any.
	lostReply string

	out, aside *printer
}

func devCommand() *cobra.Command {
	d := &dev{config: server.Config{LocalURL: true}}
	cmd := &cobra.Command{
		Use:   "dev [DIR]",
		Short: "Serve a bundle on this machine, and reload it on change",
		Long: `Dev serves the bundle in DIR, or with no DIR the demo's bundle and bank. It keeps its keys, a private
Postgres and a token for each principal in the data folder, so that other commands can say --as PRINCIPAL.
The bundle may read any variable or file except Remit's own. Several may share one data folder and database.`,
		Example: "  remit dev\n  remit dev ./bundle --bank 127.0.0.1:9090",
		Args:    cobra.MaximumNArgs(1),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar((*string)(&d.data), "data", defaultData, "the data `folder`")
	fromEnv(flags, "data")
	// No variable stands in for it: a shell that is set up for production must not get dev's bundle and tokens.
	flags.StringVar(&d.config.DatabaseURL, "database-url", "", "use the Postgres database at this `URL`, not a private one")
	flags.StringVar(&d.bankAddr, "bank", "", "also serve the demo's bank, on this loopback `host:port`")
	flags.StringVar(&d.lostReply, "lose-reply", "", "have that bank lose its first reply to this `step` of an order, such as charge")
	d.folder.addTo(cmd)
	addReplicaFlags(flags, &d.config, 0)
	return local(cmd, func(ctx context.Context, out *printer, args []string) error {
		d.dir = cmp.Or(args...)
		d.out = out
		d.aside = asideOf(cmd)
		d.config.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		if err := errors.Join(checkReplicaFlags(d.config), d.checkLostReply(), refuseEmpty(cmd, "data")); err != nil {
			return usagef("%w", err)
		}
		return d.run(ctx)
	})
}

func (d *dev) run(ctx context.Context) (err error) {
	first, err := d.firstBundle()
	if err != nil {
		return err
	}
	flush, err := startTraces(ctx, &d.config)
	if err != nil {
		return err
	}
	defer flush()
	d.config.Keys, err = d.data.prepare()
	if err != nil {
		return err
	}
	if d.config.DatabaseURL == "" {
		cluster, err := localpg.Start(ctx, localpg.Options{Dir: d.data.path("postgres"), Fsync: true})
		if err != nil {
			return err
		}
		defer cluster.Stop() //nolint:errcheck // its keeper process tries too
		d.config.DatabaseURL, err = cluster.CreateDatabase(ctx, "remit")
		if err != nil {
			return err
		}
	}
	d.config.Secrets = localSecrets(d.data, d.config.DatabaseURL, d.config.Secrets.Commands)
	if d.dir == "" || d.bankAddr != "" {
		stop, err := d.startBank()
		if err != nil {
			return err
		}
		defer stop()
	}
	return d.serve(ctx, first)
}

func (d *dev) firstBundle() (*bundle.Bundle, error) {
	if d.dir == "" && d.folder != (folderFlags{}) {
		return nil, usagef("--team and --root need DIR")
	}
	if d.dir == "" {
		return bundle.Load(demo.Bundle())
	}
	if d.data.inside(d.dir) {
		return nil, usagef("the data folder %s would be read as a part of the bundle; put it elsewhere, or begin its name with a dot", d.data)
	}
	return d.folder.load(d.dir)
}

func (d *dev) serve(ctx context.Context, first *bundle.Bundle) error {
	// The bundle and the tokens come before the ports, so whoever finds a port open finds them too.
	owner, err := replica.Open(ctx, replica.Config{DatabaseURL: d.config.DatabaseURL, Keys: d.config.Keys.ForAdopting()})
	if err != nil {
		return err
	}
	err = d.adopt(ctx, owner)
	var active *bundle.Bundle
	if err == nil {
		active, err = d.install(ctx, owner, first)
	}
	if owner.Close(ctx); err != nil {
		return err
	}
	running, err := server.Start(ctx, d.config)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; is another `remit dev` running? Choose other ports with --grpc-addr and --http-addr", err)
	} else if err != nil {
		return err
	}
	addr := server.Reachable(running.GRPCAddr())
	err = d.data.setServing(addr, true)
	if err == nil {
		d.announce(running, active)
		var followers sync.WaitGroup
		followers.Go(func() { d.followTeams(ctx, running.Parts()) })
		if d.dir != "" {
			d.follow(ctx, running.Parts(), first.Digest)
		}
		followers.Wait()
		err = d.data.setServing(addr, false)
	}
	return errors.Join(err, shutDown(running, defaultDrain))
}

// adopt goes on despite findings: they become breaks, and a developer's own edits must not lock them out.
func (d *dev) adopt(ctx context.Context, owner *replica.Replica) error {
	return d.data.exclusively(func() error {
		if err := owner.Authority.Sync(ctx); err != nil {
			return err
		}
		if _, err := owner.Tamper.Adopt(ctx, true); err != nil {
			return err
		}
		return keyring.MarkAdopted(d.data.path(signingKeyFile))
	})
}

// install gives the bundle that is then active, which also has the folders that teams kept.
func (d *dev) install(ctx context.Context, owner *replica.Replica, b *bundle.Bundle) (active *bundle.Bundle, err error) {
	err = d.data.exclusively(func() error {
		if _, err := owner.Access.Install(ctx, b.Files); err != nil {
			return err
		}
		if err := owner.Authority.Sync(ctx); err != nil {
			return err
		}
		d.aside.warnings(b.Warnings)
		active = owner.Authority.Bundle()
		return d.data.renewTokens(ctx, owner, principalNames(active))
	})
	return active, err
}

func (d *dev) announce(running *server.Server, b *bundle.Bundle) {
	facts := map[string]string{
		"grpc": server.Reachable(running.GRPCAddr()), "http": server.Reachable(running.HTTPAddr()),
		"bank": d.bankURL, "bundle": b.Digest, "tokens": d.data.path(tokensFile),
	}
	person, link := d.consoleLink(running.PublicURL(), b)
	facts["console"] = link
	d.out.show(facts, func() {
		d.out.fields([][]string{
			{"Bundle", cmp.Or(optional(d.dir, "%s, reloaded on change"), "the demo's")},
			{"gRPC", facts["grpc"]},
			{"HTTP", "http://" + facts["http"]},
			{"Bank", optional(d.bankURL, "%s/payments")},
			{"Tokens", facts["tokens"] + ": " + commas(principalNames(b))},
		})
		d.out.linef("")
		d.out.linef("Open the console%s:", optional(person, " as %s"))
		d.out.linef("  %s", link)
		d.out.linef("")
		d.out.linef("Remit is ready. Try, in another terminal in this folder:")
		d.out.linef("  %s", d.suggestion(facts["grpc"], b))
	})
}

func (d *dev) suggestion(addr string, b *bundle.Bundle) string {
	words := []string{"remit", "execute", paymentExample, "--key invoice/1042 --as payer"}
	if d.dir != "" {
		names := principalNames(b)
		for _, name := range names {
			if b.Principals[name].Kind == "agent" {
				names = []string{name}
				break
			}
		}
		words = []string{"remit actions --as", shellWord(cmp.Or(cmp.Or(names...), "PRINCIPAL"))}
	}
	if d.data != defaultData {
		words = append(words, "--data", shellWord(string(d.data)))
	}
	if os.Getenv("REMIT_ADDR") != "" {
		words = append(words, "--addr", shellWord(addr))
	}
	return strings.Join(words, " ")
}
