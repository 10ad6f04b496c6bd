package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/drill"
	"github.com/remit/remit/internal/suggest"
)

func drillCommand() *cobra.Command {
	var (
		proposal proposalFlags
		folder   folderFlags
		config   drill.Config
		commands []string
		yes      bool
	)
	cmd := &cobra.Command{
		Use:   "drill DIR ACTION [PARAM...]",
		Short: "Test an action's guarantee against your sandbox",
		Long: `Drill runs an action of the bundle in DIR while it loses and delays requests and replies, counts the
effects through the action's readback, and says whether the declared guarantee held. It needs no server.

It makes real calls, with no grant, policy, approval or receipt, so point the target at a sandbox. It asks
first. The exit code is 0 only if every trial held.

` + paramsHelp + " In a string, " + drill.Placeholder + " becomes a new word in each trial.",
		Example: "  remit drill ./bundle payment.send 'invoice={trial}' from=ops to=acme cents:=100",
		Args:    cobra.MinimumNArgs(2),
	}
	flags := cmd.Flags()
	flags.StringVar(&proposal.params, "params", "", "the params: a `JSON` object, @FILE, or - for standard input")
	flags.StringSliceVar(&config.Only, "only", nil, "run only these `trials`")
	flags.DurationVar(&config.Wait, "wait", time.Minute, "how long a record may take to show")
	flags.DurationVar(&config.Watch, "watch", 2*time.Second, "how long, at least, to look out for a second effect")
	addAllowCommand(flags, &commands)
	folder.addTo(cmd)
	flags.BoolVar(&yes, "yes", false, "do not ask")
	return local(cmd, func(ctx context.Context, out *printer, args []string) error {
		if err := refuseEmpty(cmd, "only"); err != nil {
			return err
		}
		if config.Wait <= 0 || config.Watch <= 0 {
			return usagef("--wait and --watch must be above zero")
		}
		p, err := proposal.proposal(cmd, args[1:])
		if err != nil {
			return err
		}
		b, err := folder.load(args[0])
		if err != nil {
			return err
		}
		connectors, err := aimDrill(&config, b, p, commands)
		if err != nil {
			return err
		}
		for _, c := range connectors {
			defer c.Close()
		}
		d, err := drill.Plan(config)
		if err != nil {
			return usagef("%w", err)
		}
		aside := asideOf(cmd)
		aside.drillPlan(d, config)
		if !yes {
			if err := confirm(ctx, cmd, "Is that a sandbox?", "--yes"); err != nil {
				return err
			}
		}
		return runDrill(ctx, d, out)
	})
}

// aimDrill sets the action, its params and its targets. The caller must close the connectors.
func aimDrill(config *drill.Config, b *bundle.Bundle, p client.Proposal, commands []string) (map[string]connector.Connector, error) {
	config.Action = b.Actions[p.Action]
	if config.Action == nil {
		return nil, usagef("the bundle has no action %q%s", p.Action, suggest.Hint(p.Action, slices.Sorted(maps.Keys(b.Actions))))
	}
	params, err := client.Params(p.Params)
	if err == nil {
		var read action.Params
		read, err = action.NewParams(params.AsMap())
		config.Params = read.JSON
	}
	if err != nil {
		return nil, usagef("params: %w", err)
	}
	data := dataFolder(cmp.Or(os.Getenv("REMIT_DATA"), defaultData))
	connectors := map[string]connector.Connector{}
	for name, target := range b.Targets {
		connectors[name] = target.Connect(localSecrets(data, "", commands)) // it connects when it is first called
	}
	config.Target = connectors[config.Action.Target]
	config.Others = func(name string) connector.Connector { return connectors[name] }
	return connectors, nil
}

func (p *printer) drillPlan(d *drill.Drill, config drill.Config) {
	var rows [][]string
	requests := 0
	for _, trial := range d.Trials {
		rows = append(rows, []string{"  " + trial.Name, trial.Does})
		requests += trial.Requests
	}
	p.linef("Drill of %s %s", config.Action.Name, config.Params)
	p.table(rows)
	p.linef("It sends real calls to %s (at most %d), with no grant, policy or receipt, and undoes none.", d.Address, requests)
	p.linef("")
}

func runDrill(ctx context.Context, d *drill.Drill, out *printer) error {
	report := d.Run(ctx, func(r drill.Result) {
		if !out.json {
			out.linef("%-12s  %-12s  %s", r.Trial, r.Verdict, r.Message)
		}
	})
	out.show(report, func() {
		out.linef("")
		out.linef("Not tested:")
		for _, gap := range report.Untested {
			out.linef("  %s", gap)
		}
		out.linef("")
		if report.Verdict == drill.Held {
			out.linef("Every trial held.")
		}
	})
	switch last := report.Results[len(report.Results)-1]; report.Verdict {
	case drill.Broken:
		return errors.New("what the action declares is not true of this target; the trial's intent was " + last.IntentID)
	case drill.Inconclusive:
		return errors.New("the drill could not tell whether the guarantee holds; the trial's intent was " + last.IntentID)
	}
	return nil
}
