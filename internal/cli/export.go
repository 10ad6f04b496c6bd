package cli

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// exporting is the flags of `remit export`.
type exporting struct {
	out, team               string
	intents, kept, withhold []string
	since, until            moment
	visible                 bool
}

func exportCommand() *cobra.Command {
	var e exporting
	cmd := remote(&cobra.Command{
		Use:   "export --out FILE",
		Short: "Write receipts and their proofs to a file that verifies offline",
		Long: `Export writes JSON Lines for ` + "`remit verify`" + ` and for jq: the whole log, a period, chosen intents, or those that
you may see. It leaves a receipt. Unless you withhold them, the file holds params, replies and every bundle, so only
you may read it. An export of chosen or visible intents withholds the notes on the authority chain by default.`,
		Example: `  remit export --out log.jsonl --as auditor
  remit export --intent ID --withhold authority --out one.jsonl --as auditor
  remit export --visible --since 30d --out mine.jsonl --as approver-a`,
		Args: cobra.NoArgs,
	}, e.run)
	flags := cmd.Flags()
	flags.StringVar(&e.out, "out", "", "the new `file`, or - for standard output")
	flags.StringArrayVar(&e.intents, "intent", nil, "only the intent with this `id`, or the batch with its members; may be repeated")
	flags.BoolVar(&e.visible, "visible", false, "only the intents that you may see")
	flags.StringVar(&e.team, "team", "", "only the intents, batches and runs of this `team`, without the bundles")
	flags.Var(&e.since, "since", "only from then on: a time, a day, or how long ago")
	flags.Var(&e.until, "until", "only before then")
	flags.StringSliceVar(&e.withhold, "withhold", nil, "leave out these `parts` behind their hashes: notes, details, authority, or nothing")
	flags.StringArrayVar(&e.kept, "checkpoint", nil, "for a part of the log: add a proof that it extends the checkpoint in this `file`; may be repeated")
	cmd.MarkFlagsMutuallyExclusive("team", "intent")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

func (e *exporting) run(ctx context.Context, s *session, _ []string) error {
	if err := refuseEmpty(s.cmd, "out", "team", "intent", "checkpoint", "withhold"); err != nil {
		return err
	}
	request, err := e.request()
	if err != nil {
		return err
	}
	done := exported{File: e.out}
	write := func(w io.Writer) error { return s.export(ctx, request, w, &done) }
	if e.out == "-" && isTerminal(s.w) {
		return usagef("an export holds users' text as it is, so it is not written to a terminal; name a file, or use a pipe")
	} else if e.out == "-" {
		return write(s.w)
	}
	if err := createWhole(e.out, write); err != nil {
		return err
	}
	s.show(done, func() {
		s.linef("Wrote %d receipts to %s. Check them with: remit verify %s --key KEY_FILE", done.Receipts, e.out, shellWord(e.out))
		if done.Withheld != nil {
			s.linef("It withholds: %s.", commas(done.Withheld))
		}
		if e.intents != nil && !slices.Contains(done.Withheld, string(receipts.PartAuthority)) {
			s.linef("It holds every bundle, and who has changed authority or exported, to prove authority. To leave those out, add --withhold authority.")
		}
	})
	return nil
}

// request also fills the single fields, which are all that a server of release 1 knows.
func (e *exporting) request() (*remitv1.ExportRequest, error) {
	request := &remitv1.ExportRequest{Since: e.since.at, Until: e.until.at, Visible: e.visible, Withhold: e.withhold}
	switch {
	case slices.Equal(e.withhold, []string{"nothing"}):
		request.Withhold = nil
	case e.withhold == nil && (e.intents != nil || e.visible):
		request.Withhold = []string{string(receipts.PartNotes)}
	}
	if e.team != "" {
		request.Team = e.team
		request.Withhold = append(request.Withhold, string(receipts.PartAuthority))
	}
	if e.intents != nil {
		request.IntentId = e.intents[0]
		request.IntentIds = e.intents[1:]
	}
	for _, path := range e.kept {
		kept, err := readSmall("--checkpoint", path, receipts.ParseCheckpoint)
		if err != nil {
			return nil, err
		}
		request.EarlierSize = kept.Size
		request.EarlierSizes = append(request.EarlierSizes, kept.Size)
	}
	return request, nil
}

type exported struct {
	File     string   `json:"file"`
	Receipts int64    `json:"receipts"`
	Withheld []string `json:"withheld,omitempty"`
}

var errOldExport = errors.New("this server is from release 1, and would export something other than was asked for; upgrade it, or ask for one intent with --withhold nothing")

func (s *session) export(ctx context.Context, request *remitv1.ExportRequest, w io.Writer, done *exported) error {
	stream, err := s.Audit.Export(ctx, request)
	if err != nil {
		return err
	}
	chunk, err := stream.Recv()
	if err != nil {
		return err
	}
	done.Withheld = chunk.GetWithheld()
	if len(request.GetWithhold()) > 0 && done.Withheld == nil {
		return errOldExport
	}
	s.warnOfWitnesses(chunk.GetWitnesses())
	bar := newBar(s.cmd.ErrOrStderr(), "Exporting", 1, progressbar.OptionShowCount())
	defer func() { _ = bar.Finish() }()
	for ; err == nil; chunk, err = stream.Recv() {
		if _, err := w.Write(chunk.GetData()); err != nil {
			return err
		}
		done.Receipts = chunk.GetDone()
		bar.ChangeMax64(chunk.GetTotal() + 1)
		_ = bar.Set64(done.Receipts) // a bar that cannot be drawn is no reason to stop
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
