package cli

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

const platform = runtime.GOOS + "/" + runtime.GOARCH

// buildVersion is what Go recorded: a tag, a pseudo-version that names the commit, or "(devel)".
func buildVersion() string {
	build, _ := debug.ReadBuildInfo() // a binary that is built as a module has it
	return build.Main.Version
}

func versionLine() string {
	return fmt.Sprintf("remit %s, %s, %s", buildVersion(), runtime.Version(), platform)
}

func versionCommand() *cobra.Command {
	return local(&cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  remit version",
		Args:    cobra.NoArgs,
	}, func(_ context.Context, out *printer, _ []string) error {
		out.show(map[string]string{"version": buildVersion(), "go": runtime.Version(), "platform": platform}, func() { out.linef("%s", versionLine()) })
		return nil
	})
}
