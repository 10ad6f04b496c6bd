package cli

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/suggest"
)

func schemaCommand() *cobra.Command {
	var folder folderFlags
	return folder.addTo(local(&cobra.Command{
		Use:   "schema NAME [DIR]",
		Short: "Print a JSON Schema for editors: bundle, scenarios or input",
		Long: `Schema prints the JSON Schema of a bundle's YAML, of its scenarios, or of a policy's input.
Given a bundle's folder, the input schema also has the params and facts of its actions.`,
		Example: "  remit schema bundle\n  remit schema input ./bundle",
		Args:    cobra.RangeArgs(1, 2),
	}, func(_ context.Context, out *printer, args []string) error {
		schemas := bundle.Schemas()
		schema := schemas[args[0]]
		if schema == nil {
			return usagef("no such schema %q%s", args[0], suggest.Hint(args[0], slices.Sorted(maps.Keys(schemas))))
		}
		if len(args) == 2 && args[0] == "input" {
			b, err := folder.load(args[1])
			if err != nil {
				return err
			}
			schema = b.InputSchema()
		}
		out.json = true
		out.show(json.RawMessage(schema), nil)
		return nil
	}))
}
