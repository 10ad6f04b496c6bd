package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// verifying is the flags of `remit verify`.
type verifying struct {
	cmd                            *cobra.Command
	keyFiles                       []string
	kept                           string
	decisions, complete, csv, rows bool
	filters
}

func verifyCommand() *cobra.Command {
	v := &verifying{}
	v.cmd = local(&cobra.Command{
		Use:   "verify FILE --key KEY_FILE",
		Short: "Check an export, with no server, database or network",
		Long: `Verify checks an export's signature, proofs and chains, and that each attempt had its grants and
approvals. It exits with 1 and names the first bad receipt if anything is wrong. FILE may be - for standard input.

With --csv or --jsonl it prints the intents that pass the filters, and only if the export verifies.`,
		Example: `  remit verify log.jsonl --key verifier.key --checkpoint january.checkpoint --decisions
  remit verify log.jsonl --key verifier.key --state succeeded --min-amount 100001 --unit EUR --csv`,
		Args: cobra.ExactArgs(1),
	}, v.run)
	flags := v.cmd.Flags()
	flags.StringArrayVar(&v.keyFiles, "key", nil, "the `file` of the log's public key; repeat it after a rotation")
	flags.StringVar(&v.kept, "checkpoint", "", "prove that the log extends the checkpoint that you kept in this `file`")
	flags.BoolVar(&v.decisions, "decisions", false, "evaluate each decision's policy again")
	flags.BoolVar(&v.complete, "complete", false, "fail unless the export holds the whole log")
	flags.BoolVar(&v.csv, "csv", false, "list the intents as CSV")
	flags.BoolVar(&v.rows, "jsonl", false, "list the intents as JSON Lines, with their params")
	v.addFlags(v.cmd, "proposed")
	cobra.CheckErr(v.cmd.MarkFlagRequired("key"))
	v.cmd.MarkFlagsMutuallyExclusive("csv", "jsonl", "json")
	return v.cmd
}

func (v *verifying) run(ctx context.Context, out *printer, args []string) error {
	check, err := v.prepare()
	if err != nil {
		return err
	}
	if !v.csv && !v.rows {
		findings, err := v.verify(ctx, args[0], check)
		if failure, ok := errors.AsType[*receipts.Failure](err); ok {
			out.show(failureJSON(failure), func() {})
		} else if err == nil {
			out.show(findingsJSON(findings, check), func() { out.verified(findings, check) })
		}
		return err
	}
	found, err := newAnswer()
	if err != nil {
		return err
	}
	defer found.close()
	last := authority.NewGraph()
	if v.principal != "" || v.approver != "" {
		check.AtEnd = func(g *authority.Graph) { last = g }
	}
	check.Each = func(s *audit.Story) {
		if v.pick(s) {
			found.add(s)
		}
	}
	findings, err := v.verify(ctx, args[0], check)
	if err != nil {
		return err
	}
	aside := asideOf(v.cmd)
	aside.verified(findings, check)
	count, err := found.print(out.w, v.rows, func(row answerRow) bool { return v.pickByName(last, row) })
	if err == nil {
		aside.linef("Listed %d of %s.", count, counted(findings.Intents, "intent"))
	}
	return err
}

func (v *verifying) prepare() (check audit.Check, err error) {
	if filtered(v.cmd) && !v.csv && !v.rows {
		return check, usagef("filters pick the intents to list, so add --csv or --jsonl; the whole export is verified either way")
	}
	if err := errors.Join(v.check(v.cmd), refuseEmpty(v.cmd, "checkpoint")); err != nil {
		return check, err
	}
	check.Decisions = v.decisions
	var trusted string
	for _, path := range v.keyFiles {
		// Each file is parsed together with those before it, so that an error names the right one.
		check.Keys, err = readSmall("--key", path, func(text string) (receipts.Keys, error) {
			if _, err := receipts.ParseKeys(text); err != nil {
				return receipts.Keys{}, err
			}
			trusted += text + "\n"
			return receipts.ParseKeys(trusted)
		})
		if err != nil {
			return check, err
		}
	}
	if v.kept != "" {
		kept, err := readSmall("--checkpoint", v.kept, check.Keys.Open)
		check.Kept = &kept
		return check, err
	}
	return check, nil
}

func (v *verifying) verify(ctx context.Context, path string, check audit.Check) (audit.Findings, error) {
	export := v.cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return audit.Findings{}, usagef("%w", err)
		}
		defer file.Close()
		export = file
		if info, err := file.Stat(); err == nil && info.Size() > 0 {
			bar := newBar(v.cmd.ErrOrStderr(), "Verifying", info.Size(), progressbar.OptionShowBytes(true))
			defer func() { _ = bar.Finish() }()
			export = io.TeeReader(file, advancing{bar})
		}
	}
	findings, err := audit.Verify(ctx, export, check)
	if err == nil && v.complete && !findings.Complete {
		err = &receipts.Failure{Line: 1, Position: -1, Err: errors.New("it holds only a part of the log, and --complete asks for the whole")}
	}
	if err != nil {
		return findings, fmt.Errorf("%s is NOT verified: %w", path, err)
	}
	return findings, nil
}
