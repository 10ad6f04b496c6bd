package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// runTool is one of Remit's tools for working in runs.
type runTool struct {
	*sdk.Tool
	// usualName is its name unless an action has that.
	usualName string
	// isFor reports whether a part in a topology has a use for it.
	isFor  func(*remitv1.Part) bool
	answer func(call, context.Context) report
}

func runTools() []runTool {
	return []runTool{
		{Tool: tasksTool, isFor: anyPart, answer: call.listTasks},
		{Tool: openRunTool, isFor: (*remitv1.Part).GetMayOpen, answer: call.openRun},
		{Tool: claimTool, isFor: ownsTasks, answer: call.claim},
		{Tool: extendTool, isFor: ownsTasks, answer: call.extend},
		{Tool: gatherTool, isFor: ownsTasks, answer: call.gather},
		{Tool: readTool, isFor: ownsTasks, answer: call.read},
		{Tool: sendTool, isFor: ownsTasks, answer: call.send},
		{Tool: getRunTool, isFor: anyPart, answer: call.getRun},
		{Tool: wakeTool, isFor: wakesRoutes, answer: call.wake},
	}
}

func anyPart(*remitv1.Part) bool          { return true }
func ownsTasks(part *remitv1.Part) bool   { return len(part.GetTasks()) > 0 }
func wakesRoutes(part *remitv1.Part) bool { return len(part.GetRoutes()) > 0 }

func hasEffect(parts []*remitv1.Part, action string) bool {
	return slices.ContainsFunc(parts, func(part *remitv1.Part) bool {
		return slices.ContainsFunc(part.GetTasks(), func(task *remitv1.OwnTask) bool { return task.GetEffect() == action })
	})
}

// nameOf is the name by which the caller knows one of runTools. Advice must use it, since under the
// usual name the caller may have an action.
func (c call) nameOf(own *sdk.Tool) string {
	i := slices.IndexFunc(c.tools.runTools, func(t runTool) bool { return t.usualName == own.Name })
	return c.tools.runTools[i].Name
}

// secondsSchema is the property for a tool that waits.
var secondsSchema = fmt.Sprintf(`"seconds": {"type": "number", "minimum": 0, "maximum": %d,
	"description": "Optional. How long to wait at most. Leave it out if a call has ever timed out."}`, maxWaitSeconds)

// readExactly is readOwn that also refuses a repeated argument, and a number that would be rounded.
func readExactly[Arguments any](arguments json.RawMessage) (read Arguments, err error) {
	if _, err := readArguments(arguments); err != nil || len(arguments) == 0 {
		return read, err
	}
	read, err = readOwn[Arguments](arguments)
	if err != nil {
		return read, fmt.Errorf("give the arguments as the tool's schema shows: %w", err)
	}
	return read, nil
}
