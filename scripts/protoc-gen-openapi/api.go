package main

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
)

const introduction = `Remit's gRPC API as JSON over HTTP. It is generated from the .proto files of remit.v1.

- A field at its default (0, "", false, an empty list or map, an enum's first value) is absent from an answer, unless its description says otherwise.
- A 64-bit integer is a string, bytes are base64, and a duration is seconds with a suffix, such as "1.5s".
- A request with an unknown field is refused. A later release may add fields and enum values to answers.
- Descriptions name fields as the .proto files do: intent_id is intentId here. A request may use either spelling.
- An operation with x-remit-stream answers with any number of lines of JSON. Its schema is that of one line.`

// describeAPI describes every method of the files, and only the messages that those methods reach.
func describeAPI(files []*protogen.File, chosen options) (document, error) {
	schemas := newCatalog()
	addErrorSchemas(schemas)
	api := emptyDocument()
	for _, file := range files {
		for _, service := range file.Services {
			if !file.Generate || chosen.skip[service.Desc.FullName()] {
				continue
			}
			api.Tags = append(api.Tags, tag{Name: string(service.Desc.Name()), Description: prose(service.Comments)})
			for _, method := range service.Methods {
				if method.Desc.IsStreamingClient() {
					return document{}, fmt.Errorf("describing %s: the HTTP port takes no stream of requests", method.Desc.FullName())
				}
				path := fmt.Sprintf("/%s/%s", service.Desc.FullName(), method.Desc.Name())
				api.Paths[path] = pathItem{Post: describeMethod(method, schemas, chosen)}
			}
		}
	}
	api.Components.Schemas = schemas.byName
	return api, errors.Join(schemas.problems...)
}

func emptyDocument() document {
	return document{
		OpenAPI:  "3.1.0",
		Info:     info{Title: "Remit", Version: "v1", Description: introduction},
		Servers:  []server{{URL: "/", Description: "The HTTP port of the Remit that serves this document."}},
		Security: []requirement{{"bearer": {}}, {"certificate": {}}},
		Paths:    map[string]pathItem{},
		Components: components{
			Responses: errorResponses(),
			SecuritySchemes: map[string]securityScheme{
				"bearer":      {Type: "http", Scheme: "bearer", Description: "A token from Remit, or from an issuer that the bundle names."},
				"certificate": {Type: "mutualTLS", Description: "A client certificate. It counts only if there is no Authorization header."},
			},
		},
	}
}

func describeMethod(method *protogen.Method, schemas *catalog, chosen options) operation {
	service := string(method.Parent.Desc.Name())
	name := string(method.Desc.Name())
	described := operation{
		ID:          service + "_" + name,
		Tags:        []string{service},
		Summary:     name,
		Description: prose(method.Comments),
		RequestBody: requestBody{Required: true, Content: asJSON(schemas.message(method.Input))},
		Stream:      method.Desc.IsStreamingServer(),
	}
	if chosen.open[method.Desc.FullName()] {
		described.Security = []requirement{}
	}
	described.Responses = errorReferences(described.Stream)
	if described.Stream {
		described.Parameters = []parameter{heartbeatHeader}
		described.Responses["200"] = streamResponse(method, schemas)
	} else {
		described.Responses["200"] = response{Description: "The answer.", Content: asJSON(schemas.message(method.Output))}
	}
	return described
}

// prose joins the lines of a comment, which were broken only to fit the .proto file.
func prose(comments protogen.CommentSet) string {
	paragraphs := strings.Split(string(comments.Leading), "\n\n")
	for i, paragraph := range paragraphs {
		paragraphs[i] = strings.Join(strings.Fields(paragraph), " ")
	}
	return strings.Join(paragraphs, "\n\n")
}
