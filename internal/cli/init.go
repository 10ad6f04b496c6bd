package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/mcpdraft"
	"github.com/remit/remit/rego"
)

func initCommand() *cobra.Command {
	var template string
	var libraryOnly bool
	var source mcpSource
	var api openAPISource
	cmd := local(&cobra.Command{
		Use:     "init DIR",
		Short:   "Write a starter bundle, or draft one from an API",
		Long:    "Init writes a bundle with its policy, tests, the Rego library and schemas for editors into a folder.\nIt can instead draft the bundle from an MCP server, or draft actions from an OpenAPI document into a new or existing bundle.\nIt overwrites nothing.",
		Example: "  remit init ./bundle\n  remit init ./bundle --template refunds\n  remit init ./bundle --from-mcp 'mcp-server-filesystem /srv/files'\n  remit init ./bundle --from-openapi openapi.yaml --operation createOrder",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, out *printer, args []string) error {
		if api.given() {
			return api.run(ctx, out, args[0])
		}
		files, err := rego.Starter(template)
		if err != nil {
			return usagef("--template: %w", err)
		}
		serverFlags := ""
		if template == "payments" && !libraryOnly {
			serverFlags = " --bank 127.0.0.1:9090" // that starter's target
		}
		draft := &mcpdraft.Draft{}
		if source.given() {
			draft, serverFlags, err = source.draft(ctx)
			if err != nil {
				return err
			}
			files = draft.Files
		}
		if addSchemas(files); libraryOnly {
			files = rego.Library()
		}
		written, err := writeNew(args[0], files)
		if err != nil {
			return err
		}
		report := map[string][]string{"files": written, "left_out": append([]string{}, draft.LeftOut...)}
		if source.given() {
			report["loosened"] = append([]string{}, draft.Loosened...)
		}
		out.show(report, func() {
			for _, path := range written {
				out.linef("Wrote %s", path)
			}
			for _, note := range draft.Loosened {
				out.linef("Loosened %s", note)
			}
			for _, problem := range draft.LeftOut {
				out.linef("Left out %s", problem)
			}
			if source.given() {
				out.linef("Set read_only on each action that only reads. Otherwise its replies are stored, and its errors go to a person.")
			} else {
				out.linef("Test it with: remit test %s", shellWord(args[0]))
			}
			out.linef("Serve it with: remit dev %s%s", shellWord(args[0]), serverFlags)
		})
		return nil
	})
	cmd.Flags().StringVar(&template, "template", rego.Starters()[0], "the starter's `name`: "+commas(rego.Starters()))
	cmd.Flags().BoolVar(&libraryOnly, "library", false, "write only the Rego library, into a bundle that you have")
	completeWith(cmd, "template", rego.Starters)
	source.addTo(cmd.Flags())
	api.addTo(cmd.Flags())
	cmd.MarkFlagsMutuallyExclusive("template", "library", "from-mcp", "from-openapi")
	cmd.MarkFlagsMutuallyExclusive("from-openapi", "mcp-header")
	cmd.MarkFlagsMutuallyExclusive("from-openapi", "mcp-env")
	return cmd
}

// addSchemas adds the schemas, and to each YAML file the comment that points an editor at its own.
// Each has a folder to itself, because stock OPA merges the JSON files of one folder.
func addSchemas(files map[string][]byte) {
	const comment = "# yaml-language-server: $schema="
	for name, content := range files {
		if name == "remit.yaml" {
			files[name] = append([]byte(comment+".schemas/bundle/schema.json\n"), content...)
		} else if strings.HasPrefix(name, "tests/") && strings.HasSuffix(name, ".yaml") {
			files[name] = append([]byte(comment+"../.schemas/scenarios/schema.json\n"), content...)
		}
	}
	for name, schema := range bundle.Schemas() {
		files[".schemas/"+name+"/schema.json"] = schema
	}
}
