package main

// failure is an HTTP status that any method may answer with.
type failure struct {
	status      string
	name        string
	description string
}

var failures = []failure{
	{"400", "Invalid", "INVALID_ARGUMENT (3): the request is bad or too large. FAILED_PRECONDITION (9): the present state does not allow it."},
	{"401", "Unauthenticated", "UNAUTHENTICATED (16): there is no credential, or it is not valid."},
	{"403", "PermissionDenied", "PERMISSION_DENIED (7): the caller lacks the right, or is a page of another origin."},
	{"404", "NotFound", "NOT_FOUND (5): there is no such thing, or the caller may not see it."},
	{"409", "AlreadyExists", "ALREADY_EXISTS (6): the idempotency key was used for something else, or a name is taken."},
	{"429", "ResourceExhausted", "RESOURCE_EXHAUSTED (8): a rate limit, or overload. RetryInfo says when to come back."},
	{"500", "Internal", "INTERNAL (13): the server's log has the cause. The request may have been stored."},
	{"503", "Unavailable", "UNAVAILABLE (14): the request may have been stored. Send the same request again."},
	{"default", "OtherError", "Another code, such as DEADLINE_EXCEEDED (4) with the status 504."},
}

// streamPrefix names the response of a stream that fails before its first line.
const streamPrefix = "Stream"

func errorResponses() map[string]response {
	responses := map[string]response{}
	for _, f := range failures {
		responses[f.name] = response{Description: f.description, Content: asJSON(refTo("Status"))}
		responses[streamPrefix+f.name] = response{Description: f.description, Content: asJSON(refTo("StreamRefusal"))}
	}
	return responses
}

// errorReferences gives an operation's responses for errors, by status.
func errorReferences(stream bool) map[string]response {
	prefix := "#/components/responses/"
	if stream {
		prefix += streamPrefix
	}
	references := map[string]response{}
	for _, f := range failures {
		references[f.status] = response{Ref: prefix + f.name}
	}
	return references
}

// addErrorSchemas describes google.rpc.Status as Remit fills it in. Its own descriptor would allow
// details of any type, and say of none that it is always there.
func addErrorSchemas(schemas *catalog) {
	details := schema{OneOf: []schema{refTo("ErrorInfo"), refTo("BadRequest"), refTo("RetryInfo")}}
	schemas.add("Status", schema{
		Description: "An error, as a google.rpc.Status.",
		Type:        "object",
		Required:    []string{"code", "message"},
		Properties: map[string]schema{
			"code":    {Type: "integer", Format: "int32", Description: "The gRPC code, which is not the HTTP status."},
			"message": text.described("For a person. It may change in any release."),
			"details": listOf(details).described("Each of Remit's refusals has an ErrorInfo. An error of the transport, such as a deadline, has none."),
		},
	})
	schemas.add("StreamError", schema{
		Description: "An error of a stream's method.",
		Type:        "object",
		Required:    []string{"error"},
		Properties:  map[string]schema{"error": refTo("Status")},
	})
	schemas.add("StreamRefusal", schema{
		Description: "An error before a stream's first line. It is bare if the request was refused before it reached the method.",
		OneOf:       []schema{refTo("Status"), refTo("StreamError")},
	})
	addDetailSchemas(schemas)
}

func addDetailSchemas(schemas *catalog) {
	schemas.add("ErrorInfo", schema{
		Description: "Why a request was refused.",
		Type:        "object",
		Required:    []string{"@type", "reason", "domain"},
		Properties: map[string]schema{
			"@type":    typeURL("ErrorInfo"),
			"reason":   text.described("A stable code, such as INVALID_PARAMS. A later release may add codes."),
			"domain":   text.described("Always remit."),
			"metadata": mapOf(text).described("For bad input, the key field names the field."),
		},
	})
	schemas.add("BadRequest", schema{
		Description: "The field that ErrorInfo names, in the form that gRPC libraries read.",
		Type:        "object",
		Required:    []string{"@type", "fieldViolations"},
		Properties: map[string]schema{
			"@type":           typeURL("BadRequest"),
			"fieldViolations": listOf(refTo("FieldViolation")),
		},
	})
	schemas.add("FieldViolation", schema{
		Description: "A bad field, with the reason of the ErrorInfo.",
		Type:        "object",
		Required:    []string{"field", "reason"},
		Properties:  map[string]schema{"field": text, "reason": text},
	})
	schemas.add("RetryInfo", schema{
		Description: "How long to wait before sending the request again.",
		Type:        "object",
		Required:    []string{"@type", "retryDelay"},
		Properties:  map[string]schema{"@type": typeURL("RetryInfo"), "retryDelay": duration},
	})
}

func typeURL(name string) schema {
	return schema{Type: "string", Enum: []string{"type.googleapis.com/google.rpc." + name}}
}
