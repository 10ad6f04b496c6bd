package mcp

import (
	"context"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/background"
)

// lookEvery is how often Remit looks whether a client's tools have changed. Grants also end by the clock.
const lookEvery = 2 * time.Second

// version names the caller's present tools. It is empty if they cannot be read, so that the next look finds a change.
func (a api) version(ctx context.Context) string {
	tools, _ := a.tools(ctx)
	return tools.version
}

// announceChanges tells a server's client whenever its tools are no longer those that it may have seen, until
// ctx ends or it meets an error that is fatal.
func (a api) announceChanges(ctx context.Context, server *sdk.Server, seen string, fatal func(error) bool) {
	for background.Sleep(ctx, lookEvery) {
		version, err := a.versionSince(ctx, seen)
		if err != nil && fatal(err) {
			return
		}
		if err == nil && version != seen {
			seen = version
			// Adding a tool is the SDK's only way to announce a change. It is never asked for this one.
			server.AddTool(waitTool, nil)
		}
	}
}
