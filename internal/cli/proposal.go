package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/client"
)

// maxParamsInput bounds what is read. The server's own limit is lower.
const maxParamsInput = 16 << 20

const paramsHelp = `Params are name=text for a string and name:=json for anything else, or one JSON object
in --params. Both may be used, if no name is given twice.`

// proposalFlags are the flags of the commands that take ACTION and params.
type proposalFlags struct {
	client.Proposal
	params string
}

func (f *proposalFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.params, "params", "", "the params: a `JSON` object, @FILE, or - for standard input")
	flags.StringVar(&f.Key, "key", "", "the idempotency `key`; the same key always gives the same intent")
	flags.StringVar(&f.Purpose, "purpose", "", "why, in a `word` that grants and policy can match")
	flags.StringVar(&f.Note, "note", "", "`text` for approvers")
	flags.StringToStringVar(&f.Evidence, "evidence", nil, "cite a result, as `slot=handle`; repeat it for each slot")
}

// keyed is proposal for a command that stores it. A key made up here would differ when the user
// runs the command again after a crash, and so pay twice.
func (f *proposalFlags) keyed(cmd *cobra.Command, args []string) (client.Proposal, error) {
	if f.Key == "" {
		return client.Proposal{}, usagef("--key is required: name this piece of work, such as --key invoice/1042, and use the same key whenever you repeat it")
	}
	return f.proposal(cmd, args)
}

func (f *proposalFlags) proposal(cmd *cobra.Command, args []string) (client.Proposal, error) {
	params := &structpb.Struct{}
	if cmd.Flags().Changed("params") {
		text, err := readParams(f.params, cmd.InOrStdin())
		if err == nil {
			params, err = client.Params(text)
		}
		if err != nil {
			return client.Proposal{}, usagef("--params: %w", err)
		}
	}
	for _, arg := range args[1:] {
		if err := addParam(params, arg); err != nil {
			return client.Proposal{}, usagef("%w", err)
		}
	}
	p := f.Proposal
	p.Action = args[0]
	p.Params = params
	return p, nil
}

func readParams(source string, stdin io.Reader) ([]byte, error) {
	if path, ok := strings.CutPrefix(source, "@"); ok {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		stdin = file
	} else if source != "-" {
		return []byte(source), nil
	}
	text, err := io.ReadAll(io.LimitReader(stdin, maxParamsInput+1))
	switch {
	case len(text) > maxParamsInput:
		return nil, fmt.Errorf("it is larger than %d bytes", maxParamsInput)
	case !utf8.Valid(text):
		return nil, fmt.Errorf("it is not UTF-8; save it as UTF-8")
	}
	return text, err
}

func addParam(params *structpb.Struct, arg string) error {
	name, text, found := strings.Cut(arg, "=")
	name, isJSON := strings.CutSuffix(name, ":")
	switch {
	case !found || name == "" || !utf8.ValidString(arg):
		return fmt.Errorf("%q is not a param; write name=text or name:=json, in UTF-8", arg)
	case params.GetFields()[name] != nil:
		return fmt.Errorf("the param %s is given twice; keep one", name)
	case isJSON && !json.Valid([]byte(text)):
		return fmt.Errorf("%s: what follows := is not JSON; for a string write %s=%s", arg, name, text)
	}
	value := structpb.NewStringValue(text)
	if isJSON {
		parsed, err := client.Params(map[string]json.RawMessage{name: json.RawMessage(text)})
		if err != nil {
			return err
		}
		value = parsed.GetFields()[name]
	}
	if params.Fields == nil {
		params.Fields = map[string]*structpb.Value{}
	}
	params.Fields[name] = value
	return nil
}
