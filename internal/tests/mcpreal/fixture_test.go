//go:build integration

package mcpreal

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// fixture is an MCP server with the tools that the conformance suite describes. It keeps books of their calls.
type fixture struct {
	url    string
	server *mcp.Server
	names  []string

	mu    sync.Mutex
	calls map[string][]*mcp.CallToolResult
}

type fixtureTool func(context.Context, *mcp.CallToolRequest) ([]mcp.Content, error)

const (
	simpleText  = "This is a simple text response for testing."
	noArguments = `{"type": "object"}`
	schema2020  = `{
		"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "additionalProperties": false,
		"$defs": {"address": {"type": "object", "properties": {"street": {"type": "string"}, "city": {"type": "string"}}}},
		"properties": {"name": {"type": "string"}, "address": {"$ref": "#/$defs/address"}}}`
	// pause is what the suite asks for between two notifications.
	pause = 50 * time.Millisecond
)

func newFixture(t testing.TB) *fixture {
	f := &fixture{server: mcp.NewServer(&mcp.Implementation{Name: "fixture", Version: "1"}, nil), calls: map[string][]*mcp.CallToolResult{}}
	text := &mcp.TextContent{Text: simpleText}
	image := &mcp.ImageContent{MIMEType: "image/png", Data: []byte("\x89PNG\r\n\x1a\n")}
	audio := &mcp.AudioContent{MIMEType: "audio/wav", Data: []byte("RIFF\x04\x00\x00\x00WAVE")}
	resource := &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "test://embedded-resource", MIMEType: "text/plain", Text: "An embedded resource."}}

	f.addRead("test_simple_text", noArguments, giving(text))
	f.addRead("test_image_content", noArguments, giving(image))
	f.addRead("test_audio_content", noArguments, giving(audio))
	f.addRead("test_embedded_resource", noArguments, giving(resource))
	f.addRead("test_multiple_content_types", noArguments, giving(text, image, resource))
	f.addRead("test_error_handling", noArguments, failing)
	f.addRead("json_schema_2020_12_tool", schema2020, giving(text))
	f.addWrite("test_tool_with_logging", noArguments, logging)
	f.addWrite("test_tool_with_progress", noArguments, progressing)
	f.addWrite("test_sampling", `{"type": "object", "properties": {"prompt": {"type": "string"}}, "required": ["prompt"]}`, sampling)
	f.addWrite("test_elicitation", `{"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]}`, eliciting)

	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return f.server }, nil))
	t.Cleanup(func() {
		web.CloseClientConnections()
		web.Close()
	})
	f.url = web.URL
	return f
}

func (f *fixture) addRead(name, schema string, run fixtureTool) {
	f.add(&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, run)
}

func (f *fixture) addWrite(name, schema string, run fixtureTool) {
	f.add(&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)}, run)
}

func (f *fixture) add(tool *mcp.Tool, run fixtureTool) {
	tool.Description = "The conformance suite's " + tool.Name + "."
	f.names = append(f.names, tool.Name)
	f.server.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		content, err := run(ctx, request)
		result := mcp.CallToolResult{Content: content}
		if err != nil {
			result.SetError(err)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.calls[tool.Name] = append(f.calls[tool.Name], &result)
		// The SDK adds to the result that it is given.
		sent := result
		return &sent, nil
	})
}

// take gives what each call of a tool has returned since it was last asked.
func (f *fixture) take(tool string) []*mcp.CallToolResult {
	f.mu.Lock()
	defer f.mu.Unlock()
	results := f.calls[tool]
	delete(f.calls, tool)
	return results
}

func saying(text string) []mcp.Content { return []mcp.Content{&mcp.TextContent{Text: text}} }

func giving(content ...mcp.Content) fixtureTool {
	return func(context.Context, *mcp.CallToolRequest) ([]mcp.Content, error) { return content, nil }
}

func failing(context.Context, *mcp.CallToolRequest) ([]mcp.Content, error) {
	return nil, errors.New("this tool intentionally returns an error for testing")
}

var logLines = []string{"Tool execution started", "Tool processing data", "Tool execution completed"}

//nolint:staticcheck // deprecated, but servers still log and the suite tests it
func logging(ctx context.Context, request *mcp.CallToolRequest) ([]mcp.Content, error) {
	for _, line := range logLines {
		if err := request.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "info", Data: line}); err != nil {
			return nil, err
		}
		time.Sleep(pause)
	}
	return saying("Logged."), nil
}

var progressSteps = []progress{{0, 100}, {50, 100}, {100, 100}}

func progressing(ctx context.Context, request *mcp.CallToolRequest) ([]mcp.Content, error) {
	token := request.Params.GetProgressToken()
	if token == nil {
		return saying("Nobody asked for progress."), nil
	}
	for _, step := range progressSteps {
		if err := request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: step.Progress, Total: step.Total}); err != nil {
			return nil, err
		}
		time.Sleep(pause)
	}
	return saying("Done."), nil
}

//nolint:staticcheck // deprecated, but servers still sample and the suite tests it
func sampling(ctx context.Context, request *mcp.CallToolRequest) ([]mcp.Content, error) {
	question := &mcp.SamplingMessage{Role: "user", Content: &mcp.TextContent{Text: string(request.Params.Arguments)}}
	answer, err := request.Session.CreateMessage(ctx, &mcp.CreateMessageParams{MaxTokens: 100, Messages: []*mcp.SamplingMessage{question}})
	if err != nil {
		return nil, err
	}
	return []mcp.Content{answer.Content}, nil
}

func eliciting(ctx context.Context, request *mcp.CallToolRequest) ([]mcp.Content, error) {
	form := json.RawMessage(`{"type": "object", "properties": {"username": {"type": "string"}, "email": {"type": "string"}}, "required": ["username", "email"]}`)
	answer, err := request.Session.Elicit(ctx, &mcp.ElicitParams{Message: string(request.Params.Arguments), RequestedSchema: form})
	if err != nil {
		return nil, err
	}
	return saying("User response: " + answer.Action), nil
}
