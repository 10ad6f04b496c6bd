package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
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
		flag := cmd.Flags().Lookup(name)
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if flag.Changed && (len(values) == 0 || slices.Contains(values, "")) {
			return usagef("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

// refuseRepeats reads the command line again, since parsing keeps only the last of a flag's values.
func refuseRepeats(cmd *cobra.Command, args []string) error {
	_, own, err := cmd.Root().Find(args)
	if err != nil || cmd.DisableFlagParsing {
		return err
	}
	given := map[string]string{}
	return cmd.Flags().ParseAll(own, func(flag *pflag.Flag, value string) error {
		for _, s := range settingsOf(flag, value) {
			if earlier, repeat := given[s.name]; repeat && earlier != s.value {
				return fmt.Errorf("%s is given twice, and takes one value; leave one out", s.name)
			}
			given[s.name] = s.value
		}
		return nil
	})
}

// setting is something that can have only one value.
type setting struct{ name, value string }

// settingsOf is empty for a flag that makes a list.
func settingsOf(flag *pflag.Flag, value string) (settings []setting) {
	switch flag.Value.Type() {
	case "stringArray", "stringSlice", "states", "budget":
	case "stringToString", "amounts":
		for _, pair := range splitPairs(value) {
			key, value, _ := strings.Cut(pair, "=")
			settings = append(settings, setting{"--" + flag.Name + " " + key, value})
		}
	default:
		settings = []setting{{"--" + flag.Name, value}}
	}
	return settings
}
