package mcpconn

import (
	"bytes"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// readTool keeps every digit of a schema's numbers. It goes on past a field of the wrong type, which stays empty, so
// that one odd tool does not cost a whole list.
func readTool(name string, entry []byte) *mcp.Tool {
	tool := &mcp.Tool{}
	decoder := json.NewDecoder(bytes.NewReader(entry))
	decoder.UseNumber()
	_ = decoder.Decode(tool)
	tool.Name = name
	return tool
}
