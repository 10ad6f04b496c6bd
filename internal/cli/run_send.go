package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/topology"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// sendFlags describe one item, or name a list of them.
type sendFlags struct {
	request                        remitv1.SendRequest
	item                           remitv1.Item
	cost                           remitv1.Cost
	summary, body, items, envelope string
}

func sendCommand() *cobra.Command {
	f := &sendFlags{}
	cmd := remote(&cobra.Command{
		Use:   "send RUN TASK [name=text | name:=json]...",
		Short: "Send a task's result, hand out slots, or ask for a revision",
		Long: `The summary is name=text for a string and name:=json for anything else, or one JSON object in --summary.
A task with inputs needs the --basis that gather printed. For a fan-out, give --items, best first.
With --envelope, RUN and TASK may be left out.`,
		Example: `  remit run send RUN claim id=claim-77 payee=dana --as intake
  remit run send RUN amount cents:=4200 --basis BASIS --as calculator
  remit run send RUN amount --to receipts text='one is unreadable' --basis BASIS --as calculator
  remit run send RUN plan --items '[{"to": "search", "summary": {"text": "tides"}, "estimate": 5000}]' --as supervisor`,
	}, func(ctx context.Context, s *session, args []string) error {
		if err := refuseEmpty(s.cmd, "lease"); err != nil {
			return err
		}
		if err := f.build(s.cmd, args); err != nil {
			return usagef("%w", err)
		}
		sent, err := s.Run(f.request.GetRun()).SendProto(ctx, &f.request)
		if err != nil {
			return err
		}
		s.show(sent, func() {
			s.messages(sent.GetMessages())
			s.fields([][]string{{"Skipped", joined(sent.GetSkipped(), skippedText)}})
		})
		return nil
	})
	flags := cmd.Flags()
	flags.StringVar(&f.request.Basis, "basis", "", "the `handle` of the Gather that this is built on")
	flags.StringVar(&f.request.Lease, "lease", "", "send only if you still hold this `lease` on the task")
	flags.StringVar(&f.request.IdempotencyKey, "key", "", "the idempotency `key` (default: a hash of what is sent)")
	flags.StringVar(&f.items, "items", "", "several items: a `JSON` list, @FILE, or - for standard input")
	flags.StringVar(&f.envelope, "envelope", "", "a Redis Streams envelope or a list of them: `JSON`, @FILE, or -")
	flags.StringVar(&f.summary, "summary", "", "the summary: a `JSON` object, @FILE, or -")
	flags.StringVar(&f.body, "body", "", "send this `file` as the body")
	flags.StringVar(&f.item.To, "to", "", "the `task` or owner that a slot or a revision is for")
	flags.StringVar(&f.item.Slot, "slot", "", "the `name` of that slot")
	flags.StringVar(&f.item.Outcome, "outcome", "", "done, failed or abstain (default done)")
	flags.Int64Var(&f.item.Estimate, "estimate", 0, "the `tokens` that a slot is expected to use")
	flags.Int64Var(&f.cost.TokensIn, "tokens-in", 0, "the `tokens` read")
	flags.Int64Var(&f.cost.TokensOut, "tokens-out", 0, "the `tokens` written")
	flags.StringVar(&f.cost.Model, "model", "", "the `model` that used them")
	for _, single := range []string{"summary", "body", "to", "slot", "outcome", "estimate", "tokens-in", "tokens-out", "model"} {
		cmd.MarkFlagsMutuallyExclusive("items", "envelope", single)
	}
	return cmd
}

func (f *sendFlags) build(cmd *cobra.Command, args []string) error {
	if len(args) < 2 && f.envelope == "" {
		return fmt.Errorf("give the run and your task, as in `remit run send RUN TASK`")
	}
	args = append(args, make([]string, max(0, 2-len(args)))...)
	f.request.Run = args[0]
	f.request.Task = args[1]
	switch {
	case f.items+f.envelope == "":
		f.item.Cost = &f.cost
		f.request.Items = []*remitv1.Item{&f.item}
		return f.fillItem(cmd.InOrStdin(), args[2:])
	case len(args) > 2:
		return fmt.Errorf("%s cannot go with --items or --envelope; put it in their JSON", args[2])
	case f.items != "":
		return f.readList("items", f.items, cmd.InOrStdin())
	default:
		return f.readList("envelopes", f.envelope, cmd.InOrStdin())
	}
}

func (f *sendFlags) fillItem(stdin io.Reader, fields []string) (err error) {
	if f.summary != "" {
		text, err := readParams(f.summary, stdin)
		if err == nil {
			f.item.Summary, err = client.Params(text)
		}
		if err != nil {
			return fmt.Errorf("--summary: %w", err)
		}
	} else if len(fields) > 0 {
		f.item.Summary = &structpb.Struct{}
	}
	for _, field := range fields {
		if err := addParam(f.item.Summary, field); err != nil {
			return err
		}
	}
	if f.body == "" {
		return nil
	}
	file, err := os.Open(f.body)
	if err != nil {
		return err
	}
	defer file.Close()
	f.item.Body, err = io.ReadAll(io.LimitReader(file, topology.MaxBody+1))
	if len(f.item.Body) > topology.MaxBody {
		return fmt.Errorf("--body: no artefact may have more than %d bytes", topology.MaxBody)
	}
	return err
}

// readList reads a list, or one element of it, into a field of the request.
func (f *sendFlags) readList(field, source string, stdin io.Reader) error {
	text, err := readParams(source, stdin)
	if err != nil {
		return fmt.Errorf("reading the %s: %w", field, err)
	}
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if len(text) == 0 {
		return fmt.Errorf("reading the %s: %s is empty", field, source)
	}
	if !bytes.HasPrefix(text, []byte("[")) {
		text = fmt.Appendf(nil, "[%s]", text)
	}
	var list remitv1.SendRequest
	text = fmt.Appendf(nil, `{%q: %s}`, field, text)
	// Params refuses what would change on the way, such as a number that is too large.
	_, err = client.Params(text)
	if err == nil {
		err = protojson.Unmarshal(text, &list)
	}
	if err != nil {
		return fmt.Errorf("reading the %s: %w", field, err)
	}
	proto.Merge(&f.request, &list)
	return nil
}
