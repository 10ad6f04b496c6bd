package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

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
		request.Since, request.Until = since.at, until.at
		if request.EarlierSize, err = keptSize(kept); err != nil {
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
	_ = cmd.MarkFlagRequired("out") // the flag exists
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

// newBar returns a progress bar that shows only on a terminal, and leaves nothing behind.
func newBar(stderr io.Writer, doing string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	if !isTerminal(stderr) {
		stderr = io.Discard
	}
	return progressbar.NewOptions64(total, append(options, progressbar.OptionSetWriter(stderr), progressbar.OptionSetDescription(doing),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())...)
}

// createWhole makes a file that appears complete or not at all. It never replaces one: an earlier export
// or checkpoint may be the only evidence of what the log once held.
func createWhole(path string, write func(io.Writer) error) error {
	if _, err := os.Lstat(path); err == nil {
		return usagef("%s exists, and evidence is never overwritten; name another file", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".remit")
	if err != nil {
		return fmt.Errorf("creating %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := write(draft); err != nil {
		return err
	}
	if err := errors.Join(draft.Sync(), draft.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return os.Rename(draft.Name(), path)
}

// readSmall parses the file that a flag names, such as a key or a checkpoint.
func readSmall[T any](flag, path string, parse func(string) (T, error)) (value T, err error) {
	const most = 64 << 10
	file, err := os.Open(path)
	if err != nil {
		return value, usagef("%s: %w", flag, err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, most+1))
	if len(text) > most {
		err = errors.New("it is far too large to be that")
	} else if err == nil {
		value, err = parse(string(text))
	}
	if err != nil {
		return value, usagef("%s %s: %w", flag, path, err)
	}
	return value, nil
}
