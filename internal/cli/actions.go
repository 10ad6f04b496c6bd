package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/structpb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func actionsCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "actions",
		Short:   "List the actions that you hold a right over",
		Long:    "Actions lists each action with your rights and its params; ? marks an optional one.\nWith --json it gives the whole JSON Schema.",
		Example: "  remit actions --as payer",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		response, err := s.Intents.ListActions(ctx, &remitv1.ListActionsRequest{})
		if err != nil {
			return err
		}
		s.show(response, func() {
			header := []string{"ACTION", "RIGHTS", "PARAMS", "DESCRIPTION"}
			list(s.printer, response.GetActions(), "You hold no right over any action.", header, func(a *remitv1.Action) []string {
				return []string{a.GetName(), commas(a.GetRights()), signature(a.GetParams()), a.GetDescription()}
			})
		})
		return nil
	})
}

// signature writes a schema's properties the way that the command line takes them.
func signature(schema *structpb.Struct) string {
	properties := schema.GetFields()["properties"].GetStructValue().GetFields()
	required := schema.GetFields()["required"].GetListValue().GetValues()
	return joined(slices.Sorted(maps.Keys(properties)), func(name string) string {
		kind := cmp.Or(properties[name].GetStructValue().GetFields()["type"].GetStringValue(), "json")
		if !slices.ContainsFunc(required, func(v *structpb.Value) bool { return v.GetStringValue() == name }) {
			name += "?"
		}
		if kind == "string" {
			return name + "=text"
		}
		return fmt.Sprintf("%s:=%s", name, kind)
	})
}
