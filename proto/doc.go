// Package proto holds the OpenAPI document that is generated from the .proto files below it.
// The messages and services are in remit/v1.
package proto

import _ "embed" // for OpenAPI

// OpenAPI is the OpenAPI 3.1 document of the JSON API.
//
//go:embed openapi.json
var OpenAPI string
