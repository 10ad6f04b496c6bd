package mcpconn

import "testing"

func TestOnlyAnErrorThatSaysNothingElseNamesAMissingTool(t *testing.T) {
	for said, want := range map[string]bool{
		`unknown tool "fs.read"`:                   true,
		"MCP error -32602: Tool fs.read not found": true,
		"MCP error -32602: Tool fs.read disabled":  true,
		"Error: Unknown tool: 'fs.read'":           true,
		"tool 'fs.read' not found: tool not found": true,
		"Tool not found":                           true,
		"Unknown tool: mailer":                     false,
		"Unknown tool: fsXread":                    false,
		"saved; unknown tool fs.read":              false,
		"fs.read: file not found":                  false,
		"Method not found":                         false,
		"":                                         false,
	} {
		if saysNoSuchTool(said, "fs.read") != want {
			t.Errorf("%q: want %t", said, want)
		}
	}
}
