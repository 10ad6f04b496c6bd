// Remit stands between AI agents and the systems they can change. Run `remit demo` to see it work.
package main

import (
	"os"

	"github.com/remit/remit/internal/cli"
)

func main() { os.Exit(cli.Main()) }
