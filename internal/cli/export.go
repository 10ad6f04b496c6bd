package cli

import (
	"context"
	"errors"
	"io"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

func exportCommand() *cobra.Command {
	request := &remitv1.ExportRequest{}
	var since, until moment
	var out, kept string
	cmd := remote(&cobra.Command{
		Use:   "export --out FILE",
		Short: "Write receipts and their proofs to a file that verifies offline",
		Long: `Export writes JSON Lines for ` + "`remit verify`" + ` and for jq: the whole log, a period, or one intent.
Only the whole log can prove that nothing is missing. The file holds params and replies, so only you may read it.`,
		Example: "  remit export --out log.jsonl --as auditor\n  remit export --intent ID --out one.jsonl --as auditor",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) (err error) {
		if err := refuseEmpty(s.cmd, "out", "intent", "checkpoint"); err != nil {
			return err
		}
		request.Since = since.at
		request.Until = until.at
		request.EarlierSize, err = keptSize(kept)
		if err != nil {
			return err
		}
		var written int64
		write := func(w io.Writer) (err error) {
			written, err = s.export(ctx, request, w)
			return err
		}
		if out == "-" && isTerminal(s.w) {
			return usagef("an export holds users' text as it is, so it is not written to a terminal; name a file, or use a pipe")
		} else if out == "-" {
			return write(s.w)
		}
		if err := createWhole(out, write); err != nil {
			return err
		}
		s.show(struct {
			File     string `json:"file"`
			Receipts int64  `json:"receipts"`
		}{out, written}, func() {
			s.linef("Wrote %d receipts to %s. Check them with: remit verify %s --key KEY_FILE", written, out, shellWord(out))
		})
		return nil
	})
	flags := cmd.Flags()
	flags.StringVar(&out, "out", "", "the new `file`, or - for standard output")
	flags.StringVar(&request.IntentId, "intent", "", "only the intent with this `id`")
	flags.Var(&since, "since", "only from then on: a time, a day, or how long ago")
	flags.Var(&until, "until", "only before then")
	flags.StringVar(&kept, "checkpoint", "", "for a part of the log: add a proof that it extends the checkpoint in this `file`")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

func keptSize(path string) (int64, error) {
	if path == "" {
		return 0, nil
	}
	kept, err := readSmall("--checkpoint", path, receipts.ParseCheckpoint)
	return kept.Size, err
}

func (s *session) export(ctx context.Context, request *remitv1.ExportRequest, w io.Writer) (written int64, err error) {
	stream, err := s.Audit.Export(ctx, request)
	if err != nil {
		return 0, err
	}
	bar := newBar(s.cmd.ErrOrStderr(), "Exporting", 1, progressbar.OptionShowCount())
	defer func() { _ = bar.Finish() }()
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return written, nil
		} else if err != nil {
			return 0, err
		}
		if _, err := w.Write(chunk.GetData()); err != nil {
			return 0, err
		}
		written = chunk.GetDone()
		bar.ChangeMax64(chunk.GetTotal() + 1)
		_ = bar.Set64(written) // a bar that cannot be drawn is no reason to stop
	}
}
