package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const variableAnnotation = "variable"

// fromEnv lets a variable stand in for each named flag: REMIT_KEY_FILE for --key-file. The value is
// read only when the command runs, so help never shows a secret as a default.
func fromEnv(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flag := flags.Lookup(name)
		variable := "REMIT_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		flag.Annotations = map[string][]string{variableAnnotation: {variable}}
		flag.Usage += " [" + variable + "]"
	}
}

// prepareFlags fills flags from their variables, which does not mark them as changed, and checks them.
func prepareFlags(cmd *cobra.Command) error {
	var problems []error
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[variableAnnotation] {
			if value := os.Getenv(variable); value != "" && !flag.Changed {
				if err := flag.Value.Set(value); err != nil {
					problems = append(problems, fmt.Errorf("%s is not a valid %s: %w", variable, flag.Value.Type(), err))
				}
			}
		}
	})
	return errors.Join(append(problems, cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())...)
}

// refuseEmpty is for flags that narrow what a command does. A script's unset variable must not widen it.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag.Changed && strings.Trim(flag.Value.String(), `[]"`) == "" {
			return usagef("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}
