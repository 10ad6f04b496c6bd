package cli

import (
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by a release's linker flags. Other builds use what Go recorded.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func versionCommand() *cobra.Command {
	return local(&cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  remit version",
		Args:    cobra.NoArgs,
	}, func(_ context.Context, out *printer, _ []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		out.show(map[string]string{"version": buildVersion(), "go": runtime.Version(), "platform": platform}, func() {
			out.linef("remit %s, %s, %s", buildVersion(), runtime.Version(), platform)
		})
		return nil
	})
}
