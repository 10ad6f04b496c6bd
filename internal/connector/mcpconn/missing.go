package mcpconn

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/mcpconn/mcpclient"
	"github.com/remit/remit/internal/intent"
)

// A server does not have a tool only if three things agree. Each alone could hide an effect:
//
//   - Its whole list lacked the tool just before the call. A tool may act, and then remove itself.
//   - Its error says that there is no such tool, and nothing else. A tool may work without being listed.
//   - Its whole list still lacks the tool.

// isUnlisted asks for the server's list. It is false unless all of that came.
func (v *visit) isUnlisted(ctx context.Context, session *mcpclient.Session, name string) bool {
	ctx, cancel := mcpclient.Optional(ctx)
	defer cancel()
	tools, err := session.Tools(ctx, v.caller)
	return err == nil && !slices.ContainsFunc(tools, func(tool mcpclient.Tool) bool { return tool.Name == name })
}

// noSuchTool has the wordings of the SDKs and of the specification. NAME stands for the tool's.
const noSuchTool = `(?i)^\W*(?:(?:mcp )?error(?: -\d+)?\W+)*(?:(?:` +
	`(?:unknown tool|no such tool|tool not found)(?: name)?(?:\W+NAME)?|` +
	`tool\W+NAME\W+(?:(?:is |was )?(?:not found|disabled|unknown)|does not exist)` +
	`)\W*)+$`

func saysNoSuchTool(said, name string) bool {
	pattern, err := regexp.Compile(strings.ReplaceAll(noSuchTool, "NAME", "(?-i:"+regexp.QuoteMeta(name)+")"))
	return err == nil && pattern.MatchString(said)
}

func refuseAsMissing(reply *connector.Reply, name string) {
	reply.Outcome = intent.OutcomeRefused
	reply.ServerError = false
	reply.Message = fmt.Sprintf("the server has no tool %q, so nothing was done", name)
}
