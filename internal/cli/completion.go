package cli

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"
)

var completionExamples = map[string]string{
	"bash":       "  source <(remit completion bash)",
	"zsh":        "  source <(remit completion zsh)",
	"fish":       "  remit completion fish | source",
	"powershell": "  remit completion powershell | Out-String | Invoke-Expression",
}

// addCobrasOwn adds help and completion now, so that they get examples like the rest. The scripts go
// to the output that root has at this moment.
func addCobrasOwn(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  remit help grant delegate"
		case "completion":
			for _, shell := range cmd.Commands() {
				shell.Example = completionExamples[shell.Name()]
			}
			cmd.Example = completionExamples["bash"]
			cmd.RunE = showHelp
		}
	}
}

// completeWith has the shell offer words, and no files, as the values of a flag.
func completeWith(cmd *cobra.Command, flag string, words func() []string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return words(), cobra.ShellCompDirectiveNoFileComp
	}))
}

// principals are those that --as may name. Completion runs no command, so no variable has filled a flag yet.
func (c *connection) principals(cmd *cobra.Command) []string {
	_ = prepareFlags(cmd) // the line is not finished
	tokens, _ := dataFolder(c.data).tokens()
	return slices.Sorted(maps.Keys(tokens))
}
