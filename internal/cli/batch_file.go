package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/batchfile"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// source is the flags that say how a file's rows become members.
type source struct {
	action    string
	purpose   string
	keyColumn string
	ignored   []string
}

// batchFile is a file that has been read.
type batchFile struct {
	name    string
	members []client.Proposal
	// lines holds the line on which each member begins.
	lines []int
}

func (o source) read(ctx context.Context, s *session, path string) (batchFile, error) {
	file := batchFile{name: "standard input"}
	input := s.cmd.InOrStdin()
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return file, usagef("%w", err)
		}
		defer opened.Close()
		input = opened
		file.name = path
	}
	schema := func() (json.RawMessage, error) { return s.schemaOf(ctx, o.action) }
	rows, err := batchfile.Read(input, batchfile.Options{Action: o.action, Schema: schema, KeyColumn: o.keyColumn, Ignore: o.ignored})
	if _, fromCall := status.FromError(err); err != nil && fromCall {
		return file, err
	}
	if err != nil {
		return file, file.refuse(exitUsage, err.Error())
	}
	for _, row := range rows {
		params, err := client.Params(row.Params)
		if err != nil {
			return file, file.refuse(exitUsage, fmt.Sprintf("line %d: %v", row.Line, err))
		}
		file.lines = append(file.lines, row.Line)
		file.members = append(file.members, client.Proposal{
			Action: row.Action, Params: params, Key: row.Key, Purpose: cmp.Or(row.Purpose, o.purpose), Note: row.Note, Evidence: row.Evidence,
		})
	}
	return file, nil
}

func (s *session) schemaOf(ctx context.Context, action string) (json.RawMessage, error) {
	listed, err := s.Intents.ListActions(ctx, &remitv1.ListActionsRequest{})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, a := range listed.GetActions() {
		if a.GetName() == action {
			return protojson.Marshal(a.GetParams())
		}
		names = append(names, a.GetName())
	}
	return nil, fmt.Errorf("--action: you hold no right over an action %q%s", action, optional(some(names), "; yours are %s"))
}

func (f batchFile) refuse(code int, problems string) error {
	return exit{code: code, err: fmt.Errorf("%s is refused, and nothing was stored:\n%s", f.name, problems)}
}

// memberName is how the server names a member of a request, before one of its fields or alone.
var memberName = regexp.MustCompile(`proposals\[(\d+)\](\.?)`)

// locate rewords the server's refusal of a member in terms of the file's lines.
func (f batchFile) locate(err error) error {
	failure := client.AsCallError(err)
	if errors.Is(err, client.ErrUnknown) || !failure.Refused() || !memberName.MatchString(failure.Message) {
		return err
	}
	return f.refuse(exitCode(err), memberName.ReplaceAllStringFunc(failure.Message, func(name string) string {
		parts := memberName.FindStringSubmatch(name)
		index, err := strconv.Atoi(parts[1])
		switch {
		case err != nil || index >= len(f.lines):
			return name
		case parts[2] != "":
			return fmt.Sprintf("line %d: ", f.lines[index])
		}
		return fmt.Sprintf("line %d", f.lines[index])
	}))
}
