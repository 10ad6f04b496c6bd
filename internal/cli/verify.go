package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/receipts"
)

// verifying is the flags of `remit verify`.
type verifying struct {
	cmd                       *cobra.Command
	keyFiles, kept, witnesses []string
	decisions, complete       bool

	// The rest ask a question of the export.
	csv, rows, totals bool
	by                []string
	authorityAt       moment
	partial, despite  bool
	filters
}

func verifyCommand() *cobra.Command {
	v := &verifying{}
	v.cmd = local(&cobra.Command{
		Use:   "verify FILE --key KEY_FILE",
		Short: "Check an export, with no server, database or network",
		Long: `Verify checks an export's signature, proofs and chains, and that each attempt had its grants, approvals,
budget and business key. If anything is wrong, it lists every finding and exits with 1. FILE may be - for standard input.

It also answers questions, but only from an export that verifies and is proved to hold all that they are about.
--csv or --jsonl lists the intents that pass the filters, --totals adds them up, and --authority-at says who could act.`,
		Example: `  remit verify log.jsonl --key verifier.key --checkpoint january.checkpoint --decisions
  remit verify log.jsonl --key verifier.key --state succeeded --min-amount 100001 --unit EUR --csv
  remit verify log.jsonl --key verifier.key --totals --by agent,month
  remit verify log.jsonl --key verifier.key --authority-at 2030-01-31T09:00:00Z --action payment.send`,
		Args: cobra.ExactArgs(1),
	}, v.run)
	flags := v.cmd.Flags()
	flags.StringArrayVar(&v.keyFiles, "key", nil, "the `file` of the log's public key; repeat it after a rotation")
	flags.StringArrayVar(&v.kept, "checkpoint", nil, "prove that the log extends the checkpoint that you kept in this `file`; may be repeated")
	flags.StringArrayVar(&v.witnesses, "witness", nil, "demand a cosignature under this witness's `key`, or the one in this file; may be repeated")
	flags.BoolVar(&v.decisions, "decisions", false, "evaluate each decision's policy again")
	flags.BoolVar(&v.complete, "complete", false, "fail unless the export holds the whole log, and withholds nothing")
	flags.BoolVar(&v.csv, "csv", false, "answer as CSV; alone, list the intents")
	flags.BoolVar(&v.rows, "jsonl", false, "answer as JSON Lines; alone, list the intents with their params")
	flags.BoolVar(&v.totals, "totals", false, "add up the intents that took effect or may have, or those in --state")
	flags.StringSliceVar(&v.by, "by", totalsColumns, "with --totals: keep these `columns` apart, beside unit and state")
	flags.Var(&v.authorityAt, "authority-at", "say who could have acted then: a time, a day, or how long ago")
	flags.BoolVar(&v.partial, "partial", false, "answer even from a part of the log, and mark every row so")
	flags.BoolVar(&v.despite, "despite-findings", false, "answer even if the export does not verify, and mark every row so")
	v.addFlags(v.cmd, "proposed")
	cobra.CheckErr(v.cmd.MarkFlagRequired("key"))
	v.cmd.MarkFlagsMutuallyExclusive("csv", "jsonl", "json")
	v.cmd.MarkFlagsMutuallyExclusive("totals", "authority-at")
	return v.cmd
}

func (v *verifying) run(ctx context.Context, out *printer, args []string) error {
	q, err := v.question()
	if err != nil {
		return err
	}
	check, err := v.prepare()
	if err != nil {
		return err
	}
	if q != nil {
		defer q.close()
		return v.answer(ctx, out, args[0], check, q)
	}
	findings, err := v.verify(ctx, args[0], check)
	if errors.As(err, new(*receipts.Failure)) {
		out.show(failureJSON(findings.Faults), func() { asideOf(v.cmd).faults(findings.Faults) })
	} else if err == nil {
		out.show(findingsJSON(findings, check), func() { out.verified(findings, check) })
	}
	return err
}

func (v *verifying) prepare() (check audit.Check, err error) {
	if err := errors.Join(v.check(v.cmd), refuseEmpty(v.cmd, "checkpoint", "witness")); err != nil {
		return check, err
	}
	check.Decisions = v.decisions
	check.Keys, err = readKeys(v.keyFiles)
	if err != nil {
		return check, err
	}
	for _, path := range v.kept {
		kept, err := readSmall("--checkpoint", path, check.Keys.Open)
		if err != nil {
			return check, err
		}
		check.Kept = append(check.Kept, kept)
	}
	for _, given := range v.witnesses {
		witness, err := readWitness(given)
		if err != nil {
			return check, err
		}
		check.Witnesses = append(check.Witnesses, witness)
	}
	return check, nil
}

func readKeys(paths []string) (keys receipts.Keys, err error) {
	var trusted string
	for _, path := range paths {
		// Each file is parsed together with those before it, so that an error names the right one.
		keys, err = readSmall("--key", path, func(text string) (receipts.Keys, error) {
			if _, err := receipts.ParseKeys(text); err != nil {
				return receipts.Keys{}, err
			}
			trusted += text + "\n"
			return receipts.ParseKeys(trusted)
		})
		if err != nil {
			return keys, err
		}
	}
	return keys, nil
}

// readWitness takes the key itself, which has two plus signs, or a file.
func readWitness(given string) (receipts.Witness, error) {
	if _, err := os.Stat(given); err == nil || strings.Count(given, "+") < 2 {
		return readSmall("--witness", given, receipts.ParseWitness)
	}
	witness, err := receipts.ParseWitness(given)
	if err != nil {
		return witness, usagef("--witness: %w", err)
	}
	return witness, nil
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
	if shortfall := incomplete(findings); v.complete && err == nil && shortfall != nil {
		findings.Found = []*receipts.Failure{{Line: 1, Position: -1, Err: shortfall}}
		err = findings.Found[0]
	}
	if err != nil {
		return findings, fmt.Errorf("%s is NOT verified: %w", path, err)
	}
	return findings, nil
}

func incomplete(f audit.Findings) error {
	switch {
	case !f.Complete:
		return errors.New("it holds only a part of the log, and --complete asks for the whole")
	case f.Lost > 0:
		return fmt.Errorf("it has lost %s, and --complete asks for the whole", counted(f.Lost, "receipt"))
	case f.Withheld != nil:
		return fmt.Errorf("it withholds %v, and --complete asks for the whole", f.Withheld)
	}
	return nil
}
