package main

// These types are the parts of OpenAPI 3.1 that the document uses. Maps are written in the order of
// their keys, so the same input gives the same bytes.

type document struct {
	OpenAPI    string              `json:"openapi"`
	Info       info                `json:"info"`
	Servers    []server            `json:"servers"`
	Security   []requirement       `json:"security"`
	Tags       []tag               `json:"tags"`
	Paths      map[string]pathItem `json:"paths"`
	Components components          `json:"components"`
}

type info struct {
	Title       string `json:"title"`
	Version     string `json:"version"`
	Description string `json:"description"`
}

type server struct {
	URL         string `json:"url"`
	Description string `json:"description"`
}

// requirement gives the scopes that a call needs, by security scheme.
type requirement map[string][]string

type tag struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

type pathItem struct {
	Post operation `json:"post"`
}

type operation struct {
	ID          string   `json:"operationId"`
	Tags        []string `json:"tags"`
	Summary     string   `json:"summary"`
	Description string   `json:"description"`
	// Security is nil for the document's own, and empty for none.
	Security    []requirement       `json:"security,omitzero"`
	Parameters  []parameter         `json:"parameters,omitempty"`
	RequestBody requestBody         `json:"requestBody"`
	Responses   map[string]response `json:"responses"`
	// Stream marks an answer whose schema is that of each line, for which OpenAPI 3.1 has no word.
	Stream bool `json:"x-remit-stream,omitempty"`
}

type parameter struct {
	Name        string `json:"name"`
	In          string `json:"in"`
	Description string `json:"description"`
	Schema      schema `json:"schema"`
}

type requestBody struct {
	Required bool    `json:"required"`
	Content  content `json:"content"`
}

type response struct {
	Ref         string  `json:"$ref,omitempty"`
	Description string  `json:"description,omitempty"`
	Content     content `json:"content,omitzero"`
}

type content struct {
	JSON media `json:"application/json"`
}

type media struct {
	Schema schema `json:"schema"`
}

func asJSON(body schema) content { return content{JSON: media{Schema: body}} }

type components struct {
	SecuritySchemes map[string]securityScheme `json:"securitySchemes"`
	Responses       map[string]response       `json:"responses"`
	Schemas         map[string]schema         `json:"schemas"`
}

type securityScheme struct {
	Type        string `json:"type"`
	Scheme      string `json:"scheme,omitempty"`
	Description string `json:"description"`
}

// schema is a JSON Schema. Its zero value allows any JSON.
type schema struct {
	Ref                  string            `json:"$ref,omitempty"`
	Description          string            `json:"description,omitempty"`
	Type                 string            `json:"type,omitempty"`
	Format               string            `json:"format,omitempty"`
	ContentEncoding      string            `json:"contentEncoding,omitempty"`
	Pattern              string            `json:"pattern,omitempty"`
	Minimum              int               `json:"minimum,omitempty"`
	Maximum              int               `json:"maximum,omitempty"`
	Enum                 []string          `json:"enum,omitempty"`
	Items                *schema           `json:"items,omitempty"`
	Required             []string          `json:"required,omitempty"`
	Properties           map[string]schema `json:"properties,omitempty"`
	AdditionalProperties *schema           `json:"additionalProperties,omitempty"`
	MinProperties        int               `json:"minProperties,omitempty"`
	MaxProperties        int               `json:"maxProperties,omitempty"`
	DependentSchemas     map[string]schema `json:"dependentSchemas,omitempty"`
	OneOf                []schema          `json:"oneOf,omitempty"`
	Not                  *schema           `json:"not,omitempty"`
}

func refTo(name string) schema { return schema{Ref: "#/components/schemas/" + name} }

func (s schema) described(description string) schema {
	s.Description = description
	return s
}
