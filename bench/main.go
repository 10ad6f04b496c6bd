// Command bench measures Remit beside the libraries that one would use without it, on a private
// Postgres that flushes every commit and a counting target on loopback.
//
//	go -C bench run . [--quick] [--json] [--scenario NAME]
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// result is one row of the output.
type result struct {
	System    string  `json:"system"`
	Clients   int     `json:"clients"`
	PerSecond float64 `json:"per_second"`
	P50       float64 `json:"p50_ms"`
	P99       float64 `json:"p99_ms"`
	// Only some scenarios have these.
	AtTarget       int64   `json:"most_at_target,omitempty"`
	MemoryMB       float64 `json:"memory_mb,omitempty"`
	BytesPerAction float64 `json:"bytes_per_action,omitempty"`
}

type options struct {
	systems      []string
	warm, length time.Duration
	rounds       int
	intents      int64
	walMB        int
}

func main() {
	o := options{warm: time.Second}
	name := flag.String("scenario", "peers", "what to measure: "+strings.Join(slices.Sorted(maps.Keys(scenarios)), ", "))
	systems := flag.String("systems", "remit,dbos,river,floor", "the systems that peers and slow-wal compare")
	asJSON := flag.Bool("json", false, "print a JSON list")
	quick := flag.Bool("quick", false, "one short round")
	flag.DurationVar(&o.length, "length", 5*time.Second, "how long each run is measured")
	flag.IntVar(&o.rounds, "rounds", 3, "how many interleaved runs each row sums")
	flag.Int64Var(&o.intents, "intents", 1_000_000, "how many intents a soak stores")
	flag.IntVar(&o.walMB, "wal", 4096, "how many megabytes of log Postgres keeps")
	flag.Parse()
	o.systems = strings.Split(*systems, ",")
	if *quick {
		o.warm = 500 * time.Millisecond
		o.length = 2 * time.Second
		o.rounds = 1
		o.walMB = 512
	}
	// The peers run in this process. `remit serve` makes the same choice for itself.
	debug.SetGCPercent(400)

	results, err := run(*name, o)
	if err == nil {
		err = report(results, *asJSON)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(name string, o options) ([]result, error) {
	s, ok := scenarios[name]
	if !ok {
		return nil, fmt.Errorf("no scenario %q", name)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	r, err := newRig(ctx, s.postgres, o.walMB, s.delay)
	if err != nil {
		return nil, err
	}
	defer r.close()
	return s.run(ctx, r, o)
}

func report(results []result, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(results)
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(w, "system\tclients\tper second\tp50 ms\tp99 ms\t")
	for _, r := range results {
		fmt.Fprintf(w, "%s\t%d\t%.0f\t%.2f\t%.2f\t", r.System, r.Clients, r.PerSecond, r.P50, r.P99)
		if r.MemoryMB > 0 {
			fmt.Fprintf(w, "  %.0f MB resident", r.MemoryMB)
		}
		if r.AtTarget > 0 {
			fmt.Fprintf(w, ", at most %d calls at the target", r.AtTarget)
		}
		if r.BytesPerAction > 0 {
			fmt.Fprintf(w, ", %.0f bytes stored for each action", r.BytesPerAction)
		}
		fmt.Fprintln(w)
	}
	return w.Flush()
}
