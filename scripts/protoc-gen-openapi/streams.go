package main

import "google.golang.org/protobuf/compiler/protogen"

var heartbeatHeader = parameter{
	Name: "Remit-Heartbeat",
	In:   "header",
	Description: "Asks for a heartbeat line after each silence of this many seconds, " +
		"and for an end line when the stream ends without an error.",
	Schema: schema{Type: "integer", Minimum: 1, Maximum: 3600},
}

// streamResponse describes the lines of a stream. One object with optional keys gives generated
// clients a plainer type than a union of four would.
func streamResponse(method *protogen.Method, schemas *catalog) response {
	name := string(method.Desc.Name()) + "Line"
	schemas.add(name, schema{
		Description:   "One line of " + string(method.Desc.Name()) + ". It has exactly one key.",
		Type:          "object",
		MinProperties: 1,
		MaxProperties: 1,
		Properties: map[string]schema{
			"result":    schemas.message(method.Output).described("The next message."),
			"error":     refTo("Status").described("Why the stream failed. It is the last line."),
			"heartbeat": {Type: "object", Description: "Only with Remit-Heartbeat: there is nothing to send yet."},
			"end":       {Type: "object", Description: "Only with Remit-Heartbeat: the stream is complete. It is the last line."},
		},
	})
	return response{
		Description: "A stream: any number of JSON objects, each on one line that ends with a line feed. " +
			"The schema is that of one line, so do not parse the body as a whole. The last line may be an error.",
		Content: asJSON(refTo(name)),
	}
}
