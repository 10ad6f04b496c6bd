package mcpconn

import (
	"encoding/json"
	"testing"
)

func TestAnOddFieldDoesNotCostATool(t *testing.T) {
	const schema = `{"maximum":1e999,"minimum":18446744073709551615}`
	tool := readTool("a", json.RawMessage(`{"annotations": {"readOnlyHint": "yes"}, "icons": 1, "description": "Does.", "inputSchema": `+schema+`}`))
	read, _ := json.Marshal(tool.InputSchema)
	if string(read) != schema || tool.Description != "Does." || tool.Annotations.ReadOnlyHint {
		t.Errorf("it was read as %+v", tool)
	}
}
